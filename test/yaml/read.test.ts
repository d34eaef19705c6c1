import fc from 'fast-check';
import { expect, it } from 'vitest';
import { parse, stringify } from 'yaml';
import { parseDocument, parseDocuments } from '../../src/yaml/read.ts';
import { renderYaml } from '../../src/yaml/write.ts';
import { parseTrees } from '../../src/yaml/tree.ts';

const word = fc.constantFrom(
  ...'get system:node a.b/c * true no On y Null ~ 12 010 0o17 0x1f 1_000 1e3 1:30 .inf'.split(' '),
  ...'2001-01-01 a: /x* ::1 << = - 12345678-1234-1234-1234-123456789012'.split(' '),
  '',
  'a: b',
  'a #b',
  "it's",
  '{"one":"line"}\n',
  'two\nlines\n',
);
const key = fc.constantFrom('name', 'kind', 'rules', 'a.b/c', 'null', 'constructor', 'x y');
const mappingOf = (value) => fc.dictionary(key, value, { maxKeys: 3, noNullPrototype: true });
const valueOf = (text) =>
  fc.letrec((tie) => ({
    value: fc.oneof(
      { maxDepth: 3 },
      text,
      fc.constant(null),
      fc.array(tie('value'), { maxLength: 3 }),
      mappingOf(tie('value')),
    ),
  })).value;
const written = fc
  .tuple(
    fc.array(mappingOf(valueOf(word)), { minLength: 1, maxLength: 2 }),
    fc.record({ indentSeq: fc.boolean(), collectionStyle: fc.constantFrom('any', 'flow') }),
  )
  .map(([values, style]) => values.map((value) => stringify(value, style)).join('---\n'));

it('reads an edited text as the tree parser does, wherever that reads it', () => {
  const edit = fc.constantFrom(...` |  |\n|\r|\t|- |#|"|'|&a |!a |]|,|\nx: y\n|`.split('|'));
  const values = (documents) => documents.map(({ value }) => value).filter(Boolean);
  let compared = 0;
  fc.assert(
    fc.property(written, fc.nat(), fc.nat(2), edit, (clean, position, removed, inserted) => {
      const at = position % clean.length;
      const text = clean.slice(0, at) + inserted + clean.slice(at + removed);
      let expected;
      try {
        expected = JSON.stringify(values(parseTrees(text, '', 'pki')));
      } catch {
        return;
      }
      // They name a null key differently. Kubernetes refuses one.
      if (expected.includes('"":')) return;
      compared++;
      expect(JSON.stringify(values(parseDocuments(text, '')))).toBe(expected);
    }),
    { seed: 1, numRuns: 4000, unbiased: true },
  );
  expect(compared).toBeGreaterThan(1000);
});

it('takes a closing bracket under its key, as Kubernetes does', () => {
  expect(parseDocument('nodes: [\n  { name: a },\n]\n', '').value).toEqual({
    nodes: [{ name: 'a' }],
  });
});

it('writes any text so that YAML 1.1 and 1.2 read it back', () => {
  const text = fc.oneof(word, fc.string(), fc.string({ unit: 'binary' }));
  fc.assert(
    fc.property(mappingOf(valueOf(text)), (value) => {
      const rendered = renderYaml(value);
      expect(parse(rendered, { version: '1.1' })).toEqual(value);
      expect(parseDocument(rendered, '').value).toEqual(value);
    }),
    { seed: 1, numRuns: 1000 },
  );
});
