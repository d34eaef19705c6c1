import { extractKubeconfig } from '../../../operations/kubeconfig/extract.ts';
import { defineCommand } from '../../command.ts';
import { dryRun, json, overwrite } from '../../options/flags.ts';
import { kubeconfig } from '../../options/kubeconfig.ts';
import { showExtracted } from '../../views/kubeconfig.ts';

export default defineCommand({
  operands: '[CONTEXT]',
  details:
    'Writes PREFIX-ca.crt, PREFIX.crt, PREFIX.key and PREFIX.token, whichever the context ' +
    '(default: the current one) has. In a folder they are ca.crt, client.crt, client.key and token.',
  flags: {
    out: {
      value: 'PREFIX',
      required: true,
      describe: "The start of the files' names, or a folder/",
    },
    kubeconfig,
    overwrite,
    'dry-run': dryRun,
    json,
  },
  examples: [
    ['pki kubeconfig extract --out admin', 'Get files for curl --cacert, --cert and --key'],
  ],
  async run(flags, [context], terminal) {
    const report = await extractKubeconfig({ ...flags, context, dryRun: flags['dry-run'] });
    if (flags.json) terminal.json(report);
    else showExtracted(report, terminal);
  },
});
