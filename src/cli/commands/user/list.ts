import { listUsers } from '../../../operations/user/list.ts';
import { defineCommand } from '../../command.ts';
import { dir, json } from '../../options/flags.ts';
import { warnIfUnfinished } from '../../unfinished.ts';
import { showUsers } from '../../views/user.ts';

export default defineCommand({
  details:
    'Shows the roles that cluster.yaml and the built-in bindings give, and removed users whose certificates still work. For bindings made elsewhere, see pki can-i.',
  flags: { dir, json },
  examples: [['pki user list', 'Who holds what, until when']],
  async run(flags, _, terminal) {
    warnIfUnfinished(flags.dir, terminal);
    const result = listUsers({ dir: flags.dir });
    if (flags.json) terminal.json(result);
    else showUsers(result, terminal);
  },
});
