import { doctor } from '../../operations/doctor.ts';
import { readText, STANDARD_INPUT } from '../../support/files.ts';
import { defineCommand } from '../command.ts';
import { dir, json, rootfs, verbose } from '../options/flags.ts';
import { showFindings } from '../views/doctor.ts';

export default defineCommand({
  operands: '[PATH...]',
  details:
    'PATH is a file or a folder (default: the cluster folder); several are taken for parts of one ' +
    'cluster. Nothing is written. Exits 1 if a finding is an error.',
  flags: {
    error: {
      value: 'TEXT',
      describe: 'Find the cause of this line from a log or kubectl; - is standard input',
    },
    live: { describe: "Also compare what the cluster's endpoints serve with the files" },
    dir,
    rootfs,
    verbose: { ...verbose, describe: 'List the same fault on each node' },
    json,
  },
  examples: [
    ['pki doctor', 'Examine the cluster folder'],
    ['pki doctor /etc/kubernetes ~/.kube/config', 'Examine this node, and your kubeconfig with it'],
    [
      "pki doctor --error 'x509: certificate is valid for 10.96.0.1, 127.0.0.1, not 203.0.113.7'",
      'Name the file behind an error',
    ],
  ],
  async run(flags, paths, terminal) {
    const report = await doctor({
      paths,
      dir: flags.dir,
      rootfs: flags.rootfs,
      error: flags.error === STANDARD_INPUT ? readText(STANDARD_INPUT) : flags.error,
      live: flags.live,
      onProgress: terminal.progress,
    });
    if (flags.json) terminal.json(report);
    else showFindings(report, flags.verbose, terminal);
    return report.ok ? 0 : 1;
  },
});
