import { rotateStaticTokens } from '../../../../operations/token/static.ts';
import { defineCommand } from '../../../command.ts';
import { staticTokenFlags, staticTokenOptions } from '../../../options/static-token.ts';
import { showStaticTokenEdit } from '../../../views/static-tokens.ts';

export default defineCommand({
  operands: 'USER...',
  details:
    'Prints the new token, which takes the place of the old one when the API server restarts. The UID and the groups stay.',
  flags: staticTokenFlags,
  examples: [
    [
      'pki token static rotate kubelet-bootstrap',
      'Replace the token with which nodes join, in its kubeconfigs too',
    ],
  ],
  async run(flags, users, terminal) {
    const report = await rotateStaticTokens({ ...staticTokenOptions(flags, terminal), users });
    showStaticTokenEdit(report, flags, terminal);
  },
});
