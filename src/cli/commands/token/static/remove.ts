import { removeStaticTokens } from '../../../../operations/token/static.ts';
import { defineCommand } from '../../../command.ts';
import { staticTokenFlags, staticTokenOptions } from '../../../options/static-token.ts';
import { showStaticTokenEdit } from '../../../views/static-tokens.ts';

export default defineCommand({
  operands: 'USER...',
  details: 'The token works until the API server has restarted.',
  flags: staticTokenFlags,
  examples: [['pki token static remove backup', "Take back a program's token"]],
  async run(flags, users, terminal) {
    const report = await removeStaticTokens({ ...staticTokenOptions(flags, terminal), users });
    showStaticTokenEdit(report, flags, terminal);
  },
});
