import { expect, it } from 'vitest';
import { readManifests } from '../../src/yaml/manifests.ts';

it.each([
  ['small', 1, 'f.yaml:3'],
  ['large', 300_000, 'f.yaml'],
])("names an object's place in a %s file, and always an error's line", (_, padding, place) => {
  const text = `#${' '.repeat(padding)}\nitems:\n  - kind: Role\n    rules: 1\n`;
  const [manifest] = readManifests(Buffer.from(text), 'f.yaml');
  expect([manifest.place(), manifest.locate(['rules'])]).toEqual([place, 'f.yaml:4']);
});
