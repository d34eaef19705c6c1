import { decryptKeys } from '../../../operations/ca/encrypt.ts';
import { changeFlags, changeOptions } from '../../options/change.ts';
import { defineCommand } from '../../command.ts';
import { showChangedFiles } from '../../views/apply.ts';

export default defineCommand({
  flags: changeFlags,
  examples: [['pki ca decrypt --passphrase-file secret.txt', 'Store the keys in the clear again']],
  async run(flags, _, terminal) {
    const result = await decryptKeys(changeOptions(flags, terminal));
    if (flags.json) return terminal.json(result);
    showChangedFiles(result, terminal, true);
    terminal.line(result.dryRun ? 'Nothing was written.' : 'The keys are in the clear.');
  },
});
