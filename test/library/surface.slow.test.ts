import { join } from 'node:path';
import { beforeAll, expect, it } from 'vitest';
import * as library from '../../src/index.ts';
import { execOk, PROJECT, tempDir } from '../harness/pki.ts';
import { readSurface } from './surface.ts';

let exported, mentioned;
beforeAll(async () => {
  const folder = tempDir();
  const tsc = join(PROJECT, 'node_modules/.bin/tsc');
  await execOk(tsc, ['--emitDeclarationOnly', '--outDir', folder], { cwd: PROJECT });
  ({ exported, mentioned } = readSurface(folder));
});

it('declares the values that it exports', () => {
  const values = [...exported].filter(([, { isType }]) => !isType).map(([name]) => name);
  expect(values.sort()).toEqual(Object.keys(library).sort());
});

it('exports every type that an option or a result mentions', () => {
  const importable = new Set(exported.values());
  const hidden = mentioned.filter((each) => each.isType && !importable.has(each));
  expect(hidden.map(({ name, file }) => `${name} in ${file}`)).toEqual([]);
});

it('keeps its names, options and results', async () => {
  // These are promises to users, and the results are also what --json prints. If a difference is
  // meant, record it with `-u`; if it can break a user's program, say so in CHANGELOG.md.
  const declarations = mentioned
    .map(({ text }) => text)
    .filter((text) => !/: typeof \w+;/.test(text));
  const text = [[...exported.keys()].sort().join('\n'), ...declarations.sort()].join('\n\n');
  await expect(`${text}\n`).toMatchFileSnapshot('surface.txt');
});
