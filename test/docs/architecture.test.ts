import * as fs from 'node:fs';
import { dirname, join } from 'node:path';
import { expect, it } from 'vitest';
import { PROJECT, read } from '../harness/pki.ts';

const SOURCE = join(PROJECT, 'src');
const LAYERS = Array.from(
  read(PROJECT, 'docs/architecture.md').matchAll(/^\| `(\w+)\/` +\|(?! Its job)/gm),
  ([, folder]) => folder,
);

/** What each source file imports of the others, types and late imports included. */
const IMPORTS = new Map(
  fs
    .readdirSync(SOURCE, { recursive: true })
    .filter((file) => file.endsWith('.ts'))
    .map((file) => [
      file,
      Array.from(read(SOURCE, file).matchAll(/(?:from |import\()'(\.[^']+)'/g), ([, target]) =>
        join(dirname(file), target),
      ),
    ]),
);

const foldersIn = (path) =>
  fs
    .readdirSync(path, { withFileTypes: true })
    .filter((entry) => entry.isDirectory())
    .map(({ name }) => name);

it('lists every folder of the source, and no other', () => {
  expect(LAYERS.toSorted()).toEqual(foldersIn(SOURCE).sort());
});

it('has the tests in folders of the same names', () => {
  const others = foldersIn(join(PROJECT, 'test')).filter((name) => !LAYERS.includes(name));
  expect(others.sort()).toEqual(['docs', 'harness']);
});

it('has every import point downward', () => {
  const depth = (file) => LAYERS.indexOf(file.split('/')[0]);
  const upward = [...IMPORTS].flatMap(([file, targets]) =>
    targets.filter((target) => depth(target) < depth(file)).map((target) => `${file} > ${target}`),
  );
  expect(upward).toEqual([]);
});

it('keeps raw DER inside x509/', () => {
  const readers = [...IMPORTS].filter(([, targets]) => targets.includes('x509/der.ts'));
  const files = readers.map(([file]) => file);
  expect(files).toContain('x509/certificate.ts');
  expect(files.filter((file) => !file.startsWith('x509/'))).toEqual([]);
});

it('has no import cycle', () => {
  const [cycles, visited] = [[], new Set()];
  const visit = (file, trail) => {
    if (trail.includes(file)) cycles.push([...trail.slice(trail.indexOf(file)), file].join(' > '));
    if (visited.has(file)) return;
    visited.add(file);
    for (const target of IMPORTS.get(file)) visit(target, [...trail, file]);
  };
  for (const file of IMPORTS.keys()) visit(file, []);
  expect(cycles).toEqual([]);
});

it("exports from operations/ the library's functions, and nothing else", async () => {
  const files = [...IMPORTS.keys()].filter((file) => file.startsWith('operations/'));
  const modules = await Promise.all(files.map((file) => import(join(SOURCE, file))));
  const { PkiError: _, ...functions } = await import('../../src/index.ts');
  expect(modules.flatMap(Object.keys).sort()).toEqual(Object.keys(functions).sort());
});
