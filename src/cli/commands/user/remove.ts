import { removeUser } from '../../../operations/user/remove.ts';
import { changeFlags, changeOptions } from '../../options/change.ts';
import { defineCommand } from '../../command.ts';
import { showUserRemoved } from '../../views/user.ts';

export default defineCommand({
  operands: 'NAME',
  details:
    "Prints the kubectl commands that delete the user's bindings. Kubernetes cannot revoke a certificate: what its groups may do stays until it ends.",
  flags: changeFlags,
  examples: [['pki user remove dodo', 'Remove dodo, and see what access remains']],
  async run(flags, [name], terminal) {
    const result = await removeUser({ ...changeOptions(flags, terminal), name: name! });
    if (flags.json) terminal.json(result);
    else showUserRemoved(result, terminal);
  },
});
