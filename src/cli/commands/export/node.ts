import { exportNode } from '../../../operations/export/node.ts';
import { PkiError } from '../../../support/errors.ts';
import { count, shellQuote } from '../../../support/text.ts';
import { folderFlags, changeOptions } from '../../options/change.ts';
import { defineCommand } from '../../command.ts';
import { overwrite } from '../../options/flags.ts';
import { warnIfUnfinished } from '../../unfinished.ts';

export default defineCommand({
  operands: 'NODE',
  details:
    "The tarball holds the node's keys, with their modes. Unpack it in the node's /etc/kubernetes.",
  flags: {
    out: {
      value: 'FILE',
      describe: 'Default: NODE.tar.gz. With -, an uncompressed tar on standard output',
    },
    overwrite,
    ...folderFlags,
  },
  examples: [['pki export node cp-1', 'Write cp-1.tar.gz']],
  async run(flags, [node], terminal) {
    warnIfUnfinished(flags.dir, terminal);
    const out = flags.out === '-' ? undefined : (flags.out ?? `${node}.tar.gz`);
    if (!out && (terminal.streams.stdout.isTTY || flags.json)) {
      throw new PkiError('USAGE', '--out - needs a pipe, and no --json');
    }
    const { files, archive, warnings } = await exportNode({
      ...changeOptions(flags, terminal),
      node: node!,
      out,
      overwrite: flags.overwrite,
    });
    for (const warning of warnings) terminal.warn(warning);
    if (!out)
      return flags['dry-run']
        ? terminal.stderrLine(`Would write ${count(files.length, 'file')}`)
        : terminal.data(archive);
    if (flags.json) return terminal.json({ out, files, warnings });
    terminal.line(
      `${flags['dry-run'] ? 'Would write' : 'Wrote'} ${out}: ${count(files.length, 'file')}, keys among them. On ${node}, as root:`,
    );
    terminal.line(`  mkdir -p /etc/kubernetes && tar -xpf ${shellQuote(out)} -C /etc/kubernetes`);
    if (files.includes('kubelet.conf'))
      terminal.line('If its kubelet rotates its own certificate, add: --exclude kubelet.conf');
    terminal.line("That installs the whole bundle. In a roll-out, use the step's command instead.");
  },
});
