import { exportCfssl } from '../../../operations/export/cfssl.ts';
import { count } from '../../../support/text.ts';
import { folderFlags, changeOptions } from '../../options/change.ts';
import { defineCommand } from '../../command.ts';
import { readNodeArgument, wroteOrWouldWrite } from '../../options/export.ts';
import { overwrite } from '../../options/flags.ts';
import { warnIfUnfinished } from '../../unfinished.ts';

export default defineCommand({
  operands: '[NODE]',
  details:
    'Writes ca.pem, kubernetes.pem, admin-key.pem, kubelet-client.crt, bootstrap.kubeconfig, ' +
    "token.csv and the rest. Without a node: the whole cluster, with its CAs' keys.",
  flags: {
    out: { value: 'DIR', required: true, describe: 'The folder to write in' },
    node: { value: 'NAME', describe: 'The same as NODE' },
    overwrite,
    ...folderFlags,
  },
  examples: [
    ['pki export cfssl --out ssl', "The cluster's files"],
    ['pki export cfssl cp-1 --out cp-1-ssl', 'What cp-1 holds, and no other secret'],
  ],
  async run(flags, operands, terminal) {
    warnIfUnfinished(flags.dir, terminal);
    const result = await exportCfssl({
      ...changeOptions(flags, terminal),
      node: readNodeArgument(operands, flags.node),
      out: flags.out,
      overwrite: flags.overwrite,
    });
    for (const warning of result.warnings) terminal.warn(warning);
    if (flags.json) return terminal.json(result);
    const { files, out, dryRun } = result;
    terminal.line(
      `${wroteOrWouldWrite(dryRun)} ${count(files.length, 'file')} in ${out}, plain keys among them:`,
    );
    terminal.paragraph(
      [...new Set(files.map((path) => path.replace(/\/.*/, '/')))].join(' '),
      '  ',
    );
    terminal.line('These are copies: export them again after each renewal or rotation.');
  },
});
