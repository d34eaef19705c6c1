import { rmSync } from 'node:fs';
import { build } from 'esbuild';

/** Bundles the program into one chunk a command: loading the packages file by file takes 300 ms. */
export async function bundleProgram() {
  rmSync('dist/bin', { recursive: true, force: true });
  return build({
    entryPoints: ['src/cli/pki.ts'],
    outdir: 'dist/bin',
    bundle: true,
    splitting: true,
    format: 'esm',
    platform: 'node',
    target: 'node20.19',
    minifyWhitespace: true,
    minifySyntax: true,
    metafile: true,
    logLevel: 'warning',
    // The CommonJS packages in the bundle require Node's own modules.
    banner: { js: 'const require = process.getBuiltinModule, __dirname = import.meta.dirname;' },
  });
}
