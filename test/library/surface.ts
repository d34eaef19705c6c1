import { readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { parseAst } from 'rolldown/parseAst';

/**
 * Reads the declaration files in `folder`. Gives each name that the package exports with its
 * declaration, and every declaration that those mention, directly or through others.
 */
export function readSurface(folder) {
  const modules = new Map();
  const find = (file, name) => {
    if (!modules.has(file)) modules.set(file, readModule(file));
    const { own, links } = modules.get(file);
    return own.get(name) ?? (links.has(name) ? find(...links.get(name)) : undefined);
  };
  const links = ['index.d.ts', 'library/types.d.ts'].flatMap((file) => [
    ...readModule(join(folder, file)).links,
  ]);
  const exported = new Map(links.map(([name, link]) => [name, find(...link)]));

  const mentioned = new Set(exported.values());
  for (const declaration of mentioned) {
    // A table is mentioned only for its keys.
    if (/^declare const \w+: \{/.test(declaration.text)) continue;
    for (const { file, name } of mentionsIn(declaration.node, declaration.file)) {
      const other = find(file, name);
      if (other) mentioned.add(other);
    }
  }
  return { exported, mentioned: [...mentioned] };
}

const sibling = (file, path) => join(dirname(file), path.replace(/\.[jt]s$/, '.d.ts'));

/** A module's own declarations, and where its imports and re-exports lead, by name. */
function readModule(file) {
  const source = readFileSync(file, 'utf8');
  const [own, links] = [new Map(), new Map()];
  for (const statement of parseAst(source, { lang: 'dts' }).body) {
    if (statement.source?.value.startsWith('.')) {
      for (const { local, imported = local, exported = local } of statement.specifiers ?? []) {
        links.set(exported.name, [sibling(file, statement.source.value), imported.name]);
      }
    }
    const node = statement.declaration ?? statement;
    const name = (node.declarations?.[0] ?? node).id?.name;
    if (!name) continue;
    const text = source.slice(node.start, node.end).replace(/^ *\/\*\*[^]*?\*\/\n/gm, '');
    const isType = ['TSInterfaceDeclaration', 'TSTypeAliasDeclaration'].includes(node.type);
    own.set(name, { name, file, node, text, isType });
  }
  return { own, links };
}

function* mentionsIn(node, file) {
  if (typeof node !== 'object' || node === null) return;
  const name = (node.typeName ?? node.exprName ?? node.expression)?.name;
  if (name) yield { file, name };
  if (node.type === 'TSImportType' && node.source.value.startsWith('.')) {
    yield { file: sibling(file, node.source.value), name: node.qualifier.name };
  }
  for (const child of Object.values(node)) yield* mentionsIn(child, file);
}
