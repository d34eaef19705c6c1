import { expect, it } from 'vitest';
import { Environment } from '../../../src/inventory/components/environment.ts';
import { expandWord, splitCommands } from '../../../src/inventory/components/shell.ts';
import { execOk } from '../../harness/pki.ts';

const VARIABLES = { A: 'one', B: ' two  words ', E: '' };
const PARTS = [
  ['--x=', 'a', 'b#c', '$A', '${B}', '$B', '$E', '$U', '$1', '${U:-d}', '${E-d}', '\\$A', '\\ '],
  ['"$B"', '"$E"', "'$A'", '"a\\"b"', '"a\\b"', `"it's"`, "''", '"${E:-d e}"'],
].flat();

it('splits and expands 500 generated command lines as sh does', async () => {
  let seed = 13;
  const pick = (list) => list[(seed = (seed * 48271) % 2147483647) % list.length];
  const lines = Array.from({ length: 500 }, () => {
    const words = Array.from({ length: 6 }, () => pick(PARTS) + pick(['', '', ' ', ' \\\n ']));
    return `printf '<%s>' start ${words.join('')} ${pick(['', '2>/dev/null', '# "note'])}\necho`;
  });
  const script = lines.join('\n');
  const output = await execOk('sh', ['-c', script, 'sh', 'p q'], { env: VARIABLES });

  const environment = new Environment();
  for (const [name, value] of Object.entries(VARIABLES)) environment.set(name, value);
  const ours = splitCommands(script)
    .filter(({ words }) => words[0] === 'printf')
    .map(({ words }) =>
      words.slice(2).flatMap((word) => expandWord(word, environment, ['sh', 'p q'])),
    )
    .map((words) => words.map((word) => `<${word}>`).join(''));
  expect(ours).toEqual(output.trimEnd().split('\n'));
});

it('ends at once on a quote that is never closed', () => {
  expect(splitCommands(`etcd "${'$(a)'.repeat(10_000)}`).length).toBeLessThan(2);
});
