import { apply } from '../../operations/apply.ts';
import { changeFlags, changeOptions } from '../options/change.ts';
import { defineCommand } from '../command.ts';
import { verbose } from '../options/flags.ts';
import { showApplied } from '../views/apply.ts';

export default defineCommand({
  details:
    'Reissues only what a change touches, says why, and lists what to restart on which node. Never creates or replaces a CA or the service-account key.',
  flags: {
    'retire-key': {
      value: 'NAME',
      repeatable: true,
      describe: 'Let the nodes lose this encryption key: nothing in etcd needs it any more',
    },
    'same-person': {
      value: 'NAME',
      repeatable: true,
      describe: 'Grant to this name, although an earlier certificate for it still works',
    },
    ...changeFlags,
    verbose,
  },
  examples: [['pki apply --dry-run', 'See what an edit of cluster.yaml would change']],
  async run(flags, _, terminal) {
    const result = await apply({
      ...changeOptions(flags, terminal),
      samePerson: flags['same-person'],
      retireKeys: flags['retire-key'],
    });
    if (flags.json) terminal.json(result);
    else showApplied(result, terminal, flags.verbose || result.dryRun);
  },
});
