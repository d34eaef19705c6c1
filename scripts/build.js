import { execSync } from 'node:child_process';
import { readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { bundleLibrary, bundleProgram } from './bundle.js';

rmSync('dist', { recursive: true, force: true });
execSync('tsc --emitDeclarationOnly --outDir dist/types', { stdio: 'inherit' });
keepPublicDeclarations('dist/types');
await bundleLibrary('src/index.ts', 'dist/lib');
writeFileSync('dist/bin/LICENSES.txt', licencesOf(await bundleProgram()));
await writeSchema();

/** Deletes the declaration files that index.d.ts does not lead to. */
function keepPublicDeclarations(folder) {
  const needed = new Set([join(folder, 'index.d.ts')]);
  for (const file of needed) {
    const imports = readFileSync(file, 'utf8').matchAll(
      /(?:from |import\()['"](\.[^'"]+)\.ts['"]/g,
    );
    for (const [, stem] of imports) needed.add(join(dirname(file), `${stem}.d.ts`));
  }
  for (const name of readdirSync(folder, { recursive: true })) {
    if (name.endsWith('.d.ts') && !needed.has(join(folder, name))) rmSync(join(folder, name));
  }
}

/** The program carries other packages' code, and so must carry their licences. */
function licencesOf(chunks) {
  const modules = chunks.flatMap((chunk) => chunk.moduleIds ?? []);
  const folders = new Set(
    modules.flatMap((id) => /^.*node_modules\/(@[^/]+\/)?[^/]+/.exec(id)?.[0] ?? []),
  );
  const notices = [...folders].sort().map((folder) => {
    const { name, version, license } = JSON.parse(readFileSync(join(folder, 'package.json')));
    const files = readdirSync(folder).filter((file) => /^(licen[cs]e|notice)/i.test(file));
    return [
      `${name} ${version} (${license})`,
      ...files.map((file) => readFileSync(join(folder, file), 'utf8')),
    ].join('\n\n');
  });
  return notices.join(`\n${'-'.repeat(80)}\n`);
}

async function writeSchema() {
  await bundleLibrary('src/cluster/config/json-schema.ts', 'dist/schema');
  const { clusterJsonSchema } = await import('../dist/schema/json-schema.js');
  writeFileSync('dist/cluster.schema.json', `${JSON.stringify(clusterJsonSchema(), null, 2)}\n`);
  rmSync('dist/schema', { recursive: true });
}
