import { importPasswordFile } from '../../../../operations/token/static.ts';
import { defineCommand } from '../../../command.ts';
import { staticTokenFlags, staticTokenOptions } from '../../../options/static-token.ts';
import { showStaticTokenEdit } from '../../../views/static-tokens.ts';

export default defineCommand({
  operands: 'PASSWORD_FILE',
  details:
    'PASSWORD_FILE is what --basic-auth-file named, up to Kubernetes 1.18. Each user keeps its UID and groups, and gets a fresh token, which is printed. No password is carried over.',
  flags: staticTokenFlags,
  examples: [
    [
      'pki token static import /etc/kubernetes/basic_auth.csv --file token.csv',
      'Make a token.csv for the users of an old control plane',
    ],
  ],
  async run(flags, [passwordFile], terminal) {
    const options = staticTokenOptions(flags, terminal);
    const report = await importPasswordFile({ ...options, passwordFile: passwordFile! });
    showStaticTokenEdit(report, flags, terminal);
  },
});
