import fc from 'fast-check';
import { expect, it } from 'vitest';
import { stringify } from 'yaml';
import { END_OF_LIST } from '../../src/yaml/edit-model.ts';
import { editYaml } from '../../src/yaml/edit.ts';
import { parseDocument } from '../../src/yaml/read.ts';
import { withRemarks } from './layouts.ts';

const edited = async (text, ...edits) =>
  String(await editYaml(Buffer.from(text), 'f', 'kubernetes', edits));
const set = (path, value) => ({ path: path.split('.').map((s) => (isNaN(s) ? s : +s)), value });

it.each([
  ['a:   old   # note\nb: 010', 'new', 'a:   new   # note\nb: 010'],
  ['a: old\n', '0X1F', 'a: "0X1F"\n'],
  ["a: 'old'\n", 'new', "a: 'new'\n"],
  ["a: 'old'\n", "it's", 'a: "it\'s"\n'],
  ['{a: old,b: 1}', 'x?y', '{a: "x?y",b: 1}'],
  ['{ "a" : "old" }', 'x\ny', '{ "a" : "x\\ny" }'],
  ['\uFEFFa: |\r\n    old\r\n\r\nb: 1', 'x\ny\n', '\uFEFFa: |\r\n    x\r\n    y\r\n\r\nb: 1'],
  ['---\n---\na:  old\n---\na:  old\n', 'new', '---\n---\na:  new\n---\na:  old\n'],
])('changes no byte around a new text: %j', async (text, value, expected) => {
  expect(await edited(text, set('a', value))).toBe(expected);
});

it.each([
  ['the last item', 'a:\n\n- x\nb: 1\n', [set('a.0')], 'a: []\nb: 1\n'],
  ['an item and its comment', 'a:\n# x\n- x\n# z\n- z\n', [set('a.0')], 'a:\n# z\n- z\n'],
  ['the key beside a dash', 'a:\n-   b: 1\n    c:  2\n', [set('a.0.b')], 'a:\n-   c:  2\n'],
  ['a repeated key', 'a: 1\nb:  2\na: 3\n', [set('a')], 'b:  2\n'],
  [
    'a merged key',
    'a: &a {b: 1}\nc:\n  <<: *a\n  d:  2\n',
    [set('c.b')],
    'a: &a {b: 1}\nc:\n  d:  2\n',
  ],
])('deletes %s', async (_, text, edits, expected) => {
  expect(await edited(text, ...edits)).toBe(expected);
});

it('keeps an alias only if it is to change with its anchor', async () => {
  const text = 'a: &x old\nb: *x\n';
  expect(await edited(text, set('a', 'new'), set('b', 'new'))).toBe('a: &x new\nb: *x\n');
  expect(await edited(text, set('a', 'new'))).toBe('a: new\nb: old\n');
});

it('refuses an edit that would not read back', async () => {
  // The blank line is part of the first item's text, but would go with the second.
  await expect(edited('a:\n- |+\n  x\n\n- z\n', set('a.1'))).rejects.toThrow(
    'f: cannot be edited without changing other values',
  );
});

it('keeps UTF-16 of either byte order', async () => {
  for (const order of [(bytes) => bytes, (bytes) => bytes.swap16()]) {
    const encode = (text) => order(Buffer.from(`\uFEFF${text}`, 'utf16le'));
    const bytes = await editYaml(encode('a: é\r\n'), 'f', 'kubernetes', [set('b', '集')]);
    expect(bytes).toEqual(encode('a: é\r\nb: 集\r\n'));
  }
});

it('makes each edit in any layout, and leaves the lines of other entries alone', async () => {
  const entry = (name) => ({ name, fields: { first: name, list: [name], last: name } });
  const changes = [
    [set('two.0'), (value) => value.two.shift()],
    [set('two.1'), (value) => value.two.pop()],
    [set('one.0'), (value) => value.one.pop()],
    [set('two.0.name'), (value) => delete value.two[0].name],
    [set('two.1.fields.last'), (value) => delete value.two[1].fields.last],
    [set('one.0.fields.list.0'), (value) => value.one[0].fields.list.pop()],
    [set('one.0.fields.more', true), (value) => (value.one[0].fields.more = true)],
    [set('one.0.fields', 'no'), (value) => (value.one[0].fields = 'no')],
    [set('more.inner', 1), (value) => (value.more = { inner: 1 })],
    ...['none', 'empty', 'two'].map((key) => [
      { path: [key, END_OF_LIST], value: entry('new') },
      (value) => (value[key] ??= []).push(entry('new')),
    ]),
  ];
  const property = fc.asyncProperty(
    fc.record({ indent: fc.constantFrom(2, 3, 4), indentSeq: fc.boolean() }),
    fc.array(fc.nat(8), { minLength: 5, maxLength: 13 }),
    fc.constantFrom(...changes),
    async (style, remarks, [edit, change]) => {
      const value = {
        one: [entry('a')],
        none: null,
        kept: [entry('kept')],
        empty: [],
        two: [entry('b'), entry('c')],
      };
      const text = withRemarks(stringify(value, { ...style, nullStr: '' }), remarks);
      const result = await edited(text, edit);
      change(value);
      expect(parseDocument(result, 'f', 'kubernetes').value).toEqual(value);
      expect(result).toContain(/^kept:[^]*last: kept.*\n/m.exec(text)[0]);
    },
  );
  await fc.assert(property, { seed: 1, numRuns: Number(process.env.RUNS ?? 150) });
});
