import { addStaticToken } from '../../../../operations/token/static.ts';
import { defineCommand } from '../../../command.ts';
import { staticTokenFlags, staticTokenOptions } from '../../../options/static-token.ts';
import { showStaticTokenEdit } from '../../../views/static-tokens.ts';

export default defineCommand({
  operands: 'USER',
  details: 'Prints the token. It works once the API server has restarted, and never expires.',
  flags: {
    group: { value: 'NAME', repeatable: true, describe: "The user's groups" },
    uid: { value: 'UID', describe: "The user's UID (default: a random one)" },
    ...staticTokenFlags,
  },
  examples: [
    ['pki token static add backup --group backup-operators', 'Give a program a token'],
    ['pki token static add backup --file /etc/kubernetes/token.csv', 'The same in any token.csv'],
  ],
  async run(flags, [user], terminal) {
    const account = { user: user!, uid: flags.uid, groups: flags.group };
    const report = await addStaticToken({ ...staticTokenOptions(flags, terminal), ...account });
    showStaticTokenEdit(report, flags, terminal);
  },
});
