import { rmSync } from 'node:fs';
import { build } from 'esbuild';

const COMMON = { bundle: true, splitting: true, format: 'esm', platform: 'node', target: 'node20.19', logLevel: 'warning' };

/** Importing one of Node's modules reads all of its exports, and so loads much that is never used. */
const lazyBuiltins = {
  name: 'lazy-builtins',
  setup(bundler) {
    bundler.onResolve({ filter: /^node:/ }, ({ path }) => ({ path, namespace: 'builtin' }));
    bundler.onLoad({ filter: /./, namespace: 'builtin' }, ({ path }) => ({
      contents: `module.exports = process.getBuiltinModule('${path}');`,
    }));
  },
};

/** One chunk a command, packages included: loading those file by file takes 300 ms. */
export function bundleProgram() {
  rmSync('dist/bin', { recursive: true, force: true });
  return build({
    ...COMMON,
    entryPoints: ['src/cli/pki.ts'],
    outdir: 'dist/bin',
    minifyWhitespace: true,
    minifySyntax: true,
    metafile: true,
    plugins: [lazyBuiltins],
    // The CommonJS packages in the bundle require Node's own modules.
    banner: { js: 'const require = process.getBuiltinModule, __dirname = import.meta.dirname;' },
  });
}

/** Leaves the packages out, so that a program which uses the library can update them. */
export function bundleLibrary(entry, outdir) {
  return build({ ...COMMON, entryPoints: [entry], outdir, packages: 'external' });
}
