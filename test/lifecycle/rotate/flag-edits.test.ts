import { expect, it } from 'vitest';
import { InPlaceEditor } from '../../../src/lifecycle/reissue/in-place-editor.ts';
import { editPodFlag } from '../../../src/lifecycle/rotate/flag-edits.ts';
import { parseDocuments } from '../../../src/yaml/read.ts';
import { Draft } from '../../../src/cluster/draft.ts';

it.each([
  'command:\n    - --a=/pki/OLD   # note\n    - --b=/pki/OLD',
  'command: [x, --a, "/pki/OLD"]\n    args: [\'--b\', /pki/OLD, --c=/pki/ca.crt]',
  'command:\n    - sh\n    - |\n      x --a /pki/OLD \\\n        --b="/pki/OLD"',
])('changes the flags of a pod, and no text that looks like them: %j', async (command) => {
  const pod = (name) =>
    `# --a=/pki/ca.crt\nspec:\n  containers:\n  - ${command.replaceAll('OLD', name)}\n`;
  const text = pod('ca.crt');
  const file = {
    names: ['/pod.yaml'],
    bytes: Buffer.from(text),
    documents: parseDocuments(text, 'f'),
  };
  const editor = new InPlaceEditor();
  const found = ['a', 'b', 'absent'].map((flag) =>
    editPodFlag(editor, file, { flag, currentPath: '/pki/ca.crt', newFileName: 'signer.crt' }),
  );
  expect(found).toEqual([true, true, false]);
  const draft = new Draft('/', undefined, () => file.bytes);
  await editor.writeTo(draft);
  expect(draft.readText('/pod.yaml')).toBe(pod('signer.crt'));
});
