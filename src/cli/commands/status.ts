import { status } from '../../operations/status/status.ts';
import { statusMetrics } from '../../operations/status/metrics.ts';
import { PkiError } from '../../support/errors.ts';
import { defineCommand } from '../command.ts';
import { dir, json, rootfs, verbose } from '../options/flags.ts';
import { showNotices } from '../views/notices.ts';
import { showMatches, showStatus } from '../views/status.ts';

export default defineCommand({
  operands: '[PATH...]',
  details:
    'PATH is a file or a folder (default: the cluster folder). A leaf is due in the last third of ' +
    'its life; a CA too, but for no more than a year. Exits 1 if a certificate is due, expired, ' +
    'not yet valid or unreadable, or if a search finds none.',
  flags: {
    within: { value: 'DURATION', describe: 'Call due whatever ends within this time, such as 30d' },
    format: {
      value: 'FORMAT',
      choices: ['text', 'json', 'prometheus'],
      describe: 'How to print the result',
    },
    serial: {
      value: 'NUMBER',
      describe: 'Find this serial, decimal or hex, in the issuance record too',
    },
    fingerprint: { value: 'SHA256', describe: 'Find this fingerprint, or its start, likewise' },
    dir,
    rootfs,
    verbose: { ...verbose, describe: 'List every certificate and every copy' },
    json,
  },
  examples: [
    ['pki status', 'When each certificate in the cluster folder expires'],
    [
      'pki status /etc/kubernetes --within 30d',
      'Fail if anything on this node ends within 30 days',
    ],
    ['pki status --format prometheus', "Metrics for node_exporter's textfile collector"],
    ['pki status --serial 7348012259147260533', 'Find the certificate that a log names'],
  ],
  async run(flags, paths, terminal) {
    const { within, serial, fingerprint, format = flags.json ? 'json' : 'text' } = flags;
    if (flags.json && format !== 'json')
      throw new PkiError('USAGE', `--json and --format ${format} conflict`);
    const report = await status({
      paths,
      dir: flags.dir,
      rootfs: flags.rootfs,
      within,
      serial,
      fingerprint,
      onProgress: terminal.progress,
    });
    if (format === 'json') terminal.json(report);
    else if (format === 'prometheus') terminal.data(statusMetrics(report));
    else if (serial ?? fingerprint) showMatches(report, terminal);
    else showStatus(report, flags, terminal);
    showNotices(report, terminal);
    if (report.certificates.length === 0 && !(serial ?? fingerprint)) return 2;
    return report.ok ? 0 : 1;
  },
});
