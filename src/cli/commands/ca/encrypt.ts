import { encryptKeys } from '../../../operations/ca/encrypt.ts';
import { changeFlags, changeOptions } from '../../options/change.ts';
import { defineCommand } from '../../command.ts';
import { passphraseReader } from '../../options/passphrase.ts';
import { showChangedFiles } from '../../views/apply.ts';

export default defineCommand({
  details:
    "Covers the nodes' copies too, and erases the plain keys from the history. pki export node decrypts what a node needs. A lost passphrase cannot be recovered.",
  flags: changeFlags,
  examples: [['pki ca encrypt', 'Ask for a passphrase, and encrypt']],
  async run(flags, _, terminal) {
    const passphrase = passphraseReader(flags['passphrase-file'], terminal, { confirm: true });
    const result = await encryptKeys({ ...changeOptions(flags, terminal), passphrase });
    if (flags.json) return terminal.json(result);
    showChangedFiles(result, terminal, true);
    if (result.dryRun) return terminal.line('Nothing was written.');
    terminal.line(
      'The keys are encrypted. Earlier backups and exported bundles still hold them plain.',
    );
  },
});
