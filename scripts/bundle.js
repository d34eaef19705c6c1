import { chmodSync, rmSync, writeFileSync } from 'node:fs';
import { isAbsolute } from 'node:path';
import { build } from 'rolldown';

/** Each takes in what it imports and no earlier one has. `init` then loads 13 files, not 50. */
const SHARED_CHUNKS = {
  run: /cli.(run|command|flags)\.ts$/,
  x509: /(x509.(certificate|key-files)|support.(memoized|bytes)|store.(layout|unfinished)|cluster.directory)\.ts$/,
  documents: /(support.template|kubeconfig.(read|write))\.ts$/,
  store: /store.store\.ts$/,
  cluster: /cluster.(cluster|authorities)\.ts$/,
  apply: /(lifecycle.(new-authorities|new-folder)|operations.change-cluster)\.ts$/,
};

/**
 * Chunks by command, packages included: loading those file by file takes 300 ms. They are CommonJS,
 * which Node loads in a third of the time.
 */
export async function bundleProgram() {
  rmSync('dist/bin', { recursive: true, force: true });
  const { output } = await build({
    input: 'src/cli/pki.ts',
    platform: 'node',
    // It is needed seldom, and some of its users load it themselves.
    external: ['yaml'],
    output: {
      dir: 'dist/bin',
      format: 'cjs',
      strict: true,
      dynamicImportInCjs: false,
      codeSplitting: {
        groups: Object.entries(SHARED_CHUNKS).map(([name, test]) => ({ name, test })),
      },
      // Functions keep their names, for the stack traces in bug reports.
      minify: { mangle: { keepNames: true } },
    },
  });
  await build({
    input: 'src/store/file-thread.ts',
    platform: 'node',
    output: { dir: 'dist/bin', format: 'cjs', strict: true },
  });
  writeFileSync('dist/bin/package.json', '{ "type": "commonjs" }\n');
  chmodSync('dist/bin/pki.js', 0o755);
  return output;
}

/** Leaves the packages out, so that a program which uses the library can update them. */
export function bundleLibrary(input, dir) {
  const external = (id, importer) => !!importer && !id.startsWith('.') && !isAbsolute(id);
  // What one command loads late, the library as a whole may need early.
  const checks = { ineffectiveDynamicImport: false };
  return build({ input, platform: 'node', external, checks, output: { dir } });
}
