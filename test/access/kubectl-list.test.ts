import fc from 'fast-check';
import { expect, it } from 'vitest';
import { stringify } from 'yaml';
import { kubectlListItems } from '../../src/access/kubectl-list.ts';
import { parseDocuments } from '../../src/support/yaml.ts';

const asKubectl = (items) =>
  stringify(
    { apiVersion: 'v1', items, kind: 'List', metadata: { resourceVersion: '' } },
    { indentSeq: false, aliasDuplicateObjects: false },
  );

const word = fc.constantFrom(
  ...'get system:node a.b/c * true Null 12 1e3 a: /x* 12345678-1234-1234-1234-123456789012'.split(
    ' ',
  ),
  '',
  'a: b',
  'a #b',
  "it's",
  '{"one":"line"}\n',
  'two\nlines\n',
);
const key = fc.constantFrom('name', 'kind', 'rules', 'a.b/c', 'null', 'constructor', 'x y');
const { value } = fc.letrec((tie) => ({
  value: fc.oneof(
    { maxDepth: 3 },
    word,
    fc.constant(null),
    fc.array(tie('value'), { maxLength: 2 }),
    fc.dictionary(key, tie('value'), { maxKeys: 2 }),
  ),
}));
const items = fc.array(fc.dictionary(key, value, { minKeys: 1, maxKeys: 2 }), {
  minLength: 1,
  maxLength: 3,
});

it('reads a List as the YAML parser does, with the line of each item', () => {
  fc.assert(
    fc.property(items, (written) => {
      const text = asKubectl(written);
      const [document] = parseDocuments(text, '');
      expect(kubectlListItems(text)).toEqual(
        written.map((item, i) => ({
          value: item,
          line: Number(document.locate(['items', i]).slice(1)),
        })),
      );
    }),
    { seed: 1, numRuns: 1000 },
  );
});

it('reads an edited List as the YAML parser does, or leaves it to the parser', () => {
  const edit = fc.constantFrom(
    '',
    ' ',
    '  ',
    '\n',
    '\r',
    '\t',
    '- ',
    ':',
    ': ',
    '#',
    '"',
    '|',
    '&a ',
    '\nx: y\n',
  );
  let accepted = 0;
  fc.assert(
    fc.property(items, fc.nat(), fc.nat(2), edit, (written, position, removed, inserted) => {
      const clean = asKubectl(written);
      const at = position % clean.length;
      const text = clean.slice(0, at) + inserted + clean.slice(at + removed);
      const read = kubectlListItems(text);
      if (!read) return;
      accepted++;
      expect(read.map((item) => item.value)).toEqual(parseDocuments(text, '')[0].value.items);
    }),
    { seed: 1, numRuns: 4000, unbiased: true },
  );
  expect(accepted).toBeGreaterThan(500);
});
