import * as fs from 'node:fs';
import { delimiter, join } from 'node:path';
import { expect, it } from 'vitest';
import { pathWithPki } from '../harness/pages.ts';
import { execOk, pkiOk, read, tempDir } from '../harness/pki.ts';
import { describeWith, program } from '../harness/programs.ts';

/** What is typed before Tab, and what the line then reads. The folder holds FILES. */
const COMPLETIONS = {
  'pki ini': 'pki init',
  'kube-pki token sa v': 'kube-pki token sa verify',
  '~/bin/pki hist': '~/bin/pki history',
  'pki help doc': 'pki help doctor',
  'pki apply --dr': 'pki apply --dry-run',
  'pki issue user --issuer e': 'pki issue user --issuer etcd',
  'pki issue user --issuer=e': 'pki issue user --issuer=etcd',
  'pki rotate ca --issuer etcd sw': 'pki rotate ca --issuer etcd switch',
  'pki rotate ca start s': 'pki rotate ca start secret.txt',
  'pki flags kube-a': 'pki flags kube-apiserver',
  'pki inspect i': 'pki inspect initial.pem',
  'pki init --passphrase-file=s': 'pki init --passphrase-file=secret.txt',
};
const FILES = { 'initial.pem': '', 'secret.txt': '' };

// Types each line when the one before has answered: a shell may drop what is typed ahead.
const TYPIST = `
import os, pty, signal, sys
pid, terminal = pty.fork()
if pid == 0: os.execvp(sys.argv[1], sys.argv[1:])
signal.alarm(100)
def await_prompt():
    seen = b''
    while b'ready>' not in seen.partition(b'DONE')[2]: seen += os.read(terminal, 4096)
for line in sys.stdin:
    os.write(terminal, line.rstrip('\\n').encode() + b'; echo DO""NE\\r')
    await_prompt()
`;

/** Types `setup`, then each line and Tab, in a real terminal. Returns what the lines became. */
async function complete(shell, setup, lines) {
  const [cwd, home, PATH] = [tempDir(FILES), tempDir(), pathWithPki()];
  fs.symlinkSync(PATH.split(delimiter)[0], join(home, 'bin'));
  // Ctrl-A and Ctrl-E go to the line's start and end, to quote it.
  const typed = lines.map((line) => `${line}\t\x01echo '\x05' >> ~/lines`);
  await execOk(program('python3'), ['-c', TYPIST, ...shell], {
    cwd,
    env: { PATH, HOME: home, TERM: 'xterm', EDITOR: '', VISUAL: '' },
    input: [setup, ...typed].join('\n'),
  });
  return read(home, 'lines').trim().split(/ *\n/);
}

const SHELLS = {
  bash: [['--norc'], 'PS1=ready\\>; source <(pki completion bash)'],
  zsh: [['--no-rcs'], 'PS1=ready\\>; source <(pki completion zsh)'],
  fish: [['--no-config'], 'function fish_prompt; echo ready\\>; end; pki completion fish | source'],
};

for (const [name, [flags, setup]] of Object.entries(SHELLS)) {
  describeWith([name, 'python3'], name, () => {
    it('completes commands, flags, choices and files', async () => {
      const lines = await complete([program(name), ...flags], setup, Object.keys(COMPLETIONS));
      expect(lines).toEqual(Object.values(COMPLETIONS));
    });
  });
}

describeWith(['zsh', 'python3'], 'zsh, with the script in $fpath', () => {
  it('completes at the first Tab', async () => {
    const functions = tempDir({ _pki: await pkiOk(['completion', 'zsh']) });
    const setup = `PS1=ready\\>; fpath+=(${functions}); autoload -U compinit; compinit -u`;
    expect(await complete([program('zsh'), '--no-rcs'], setup, ['pki ini'])).toEqual(['pki init']);
  });
});
