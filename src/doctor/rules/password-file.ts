import { isBefore } from '../../kubernetes/versions.ts';
import { pkiCommand } from '../../support/command-line.ts';
import { operand } from '../fixes.ts';
import type { Rule } from '../rule.ts';
import { editFlags } from '../setting-fixes.ts';

/** k3s and RKE2 keep their join tokens in this format, and read the file themselves. */
const K3S_PASSWORDS = '/cred/passwd';

const tokenFileBeside = (path: string): string => path.replace(/[^/]*$/, 'token.csv');

export const passwordFile: Rule = {
  id: 'password-file',
  reason:
    'Kubernetes dropped static passwords in 1.19, and the flag for them stops the API server.',
  *check({ files }) {
    for (const file of files.filter(({ kind }) => kind === 'password-file')) {
      if (file.uses.length === 0 && file.names[0]!.endsWith(K3S_PASSWORDS)) continue;
      const use = file.uses.find(({ purpose }) => purpose === 'password-file');
      const server = use?.component;
      const isRefused = server && !isBefore(server.version, '1.19');
      const out = tokenFileBeside(operand(file));
      yield {
        severity: isRefused ? 'error' : 'warning',
        at: file,
        message: 'is a static password file, which no current API server reads',
        fix: {
          run: pkiCommand({ file: out }, 'token static import', operand(file)),
          next: server
            ? editFlags(
                server,
                `replace --basic-auth-file with --token-auth-file=${tokenFileBeside(use.written!)}`,
                'basic-auth-file',
              )
            : 'hand out the new tokens, and delete the passwords',
        },
      };
    }
  },
};
