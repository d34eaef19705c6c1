import { importCertificates } from '../../../operations/ca/import.ts';
import { formatDate } from '../../../support/duration.ts';
import { changeFlags, changeOptions } from '../../options/change.ts';
import { defineCommand } from '../../command.ts';
import { showApplied } from '../../views/apply.ts';
import { showInitialized } from '../../views/init.ts';

export default defineCommand({
  operands: 'PATH...',
  details:
    'Give the signed certificates and their chain up to the root, in any order, as files or folders. Each is matched to its request by its key.',
  flags: changeFlags,
  examples: [['pki ca import signed/ root.crt', 'Install what came back']],
  async run(flags, paths, terminal) {
    const result = await importCertificates({ ...changeOptions(flags, terminal), paths });
    if (flags.json) return terminal.json(result);
    const { authorities, files } = result;
    for (const { issuer, as, notAfter } of authorities)
      terminal.line(
        `The ${as === 'successor' ? 'new ' : ''}${issuer} CA is valid until ${formatDate(notAfter)}.`,
      );
    const isNewCluster = files.some(
      ({ path, action }) => path === 'resources/admins.yaml' && action === 'created',
    );
    if (isNewCluster) return showInitialized(result, terminal);
    showApplied(result, terminal);
  },
});
