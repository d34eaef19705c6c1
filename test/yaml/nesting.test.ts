import { expect, test } from 'vitest';
import { parseDocuments } from '../../src/yaml/read.ts';

test.each(['- ', '? ', '{a: ', '[a, '])('a megabyte of "%s" is refused for its depth', (level) => {
  const text = `x:\n  ${level.repeat(1e6 / level.length)}a\n`;
  expect(() => parseDocuments(text, 'deep', 'kubernetes')).toThrow('deep:2: nested over 100 deep');
});
