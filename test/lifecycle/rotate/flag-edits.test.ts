import { expect, it } from 'vitest';
import { Rewrite } from '../../../src/lifecycle/reissue/rewrite.ts';
import { editPodFlag } from '../../../src/lifecycle/rotate/flag-edits.ts';
import { parseDocuments } from '../../../src/yaml/read.ts';

it.each([
  'command:\n    - --a=/pki/OLD   # note\n    - --b=/pki/OLD',
  'command: [x, --a, "/pki/OLD"]\n    args: [\'--b\', /pki/OLD, --c=/pki/ca.crt]',
  'command:\n    - sh\n    - |\n      x --a /pki/OLD \\\n        --b="/pki/OLD"',
])('changes the flags of a pod, and no text that looks like them: %j', async (command) => {
  const pod = (name) =>
    `# --a=/pki/ca.crt\nspec:\n  containers:\n  - ${command.replaceAll('OLD', name)}\n`;
  const text = pod('ca.crt');
  const file = { names: ['f'], bytes: Buffer.from(text), documents: parseDocuments(text, 'f') };
  const rewrite = new Rewrite();
  const found = ['a', 'b', 'absent'].map((flag) =>
    editPodFlag(rewrite, file, { flag, written: '/pki/ca.crt', name: 'signer.crt' }),
  );
  expect(found).toEqual([true, true, false]);
  expect(String((await rewrite.changes())[0].content)).toBe(pod('signer.crt'));
});
