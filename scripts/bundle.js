import { chmodSync, rmSync, writeFileSync } from 'node:fs';
import { isAbsolute } from 'node:path';
import { build } from 'rolldown';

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
