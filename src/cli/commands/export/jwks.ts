import { exportJwks } from '../../../operations/export/jwks.ts';
import { defineCommand } from '../../command.ts';
import { dir, dryRun, json, overwrite, passphraseFile } from '../../options/flags.ts';
import { passphraseReader } from '../../options/passphrase.ts';
import { warnIfUnfinished } from '../../unfinished.ts';
import { showReport } from '../../views/tokens.ts';

export default defineCommand({
  details:
    'Prints the JWKS. With --out, writes both documents under the paths at which the issuer ' +
    'serves them, so that others can verify tokens without reaching the API server.',
  flags: {
    discovery: { describe: 'Print the discovery document instead' },
    out: { value: 'DIR', describe: 'Write both documents in this folder' },
    key: {
      value: 'FILE',
      repeatable: true,
      describe: "Each --service-account-key-file (default: the cluster folder's sa.pub)",
    },
    issuer: { value: 'URL', describe: "The issuer (default: cluster.yaml's, else kubeadm's)" },
    'jwks-uri': {
      value: 'URL',
      describe: 'Where the JWKS is served (default: ISSUER/openid/v1/jwks)',
    },
    dir,
    'passphrase-file': passphraseFile,
    overwrite,
    'dry-run': dryRun,
    json,
  },
  examples: [
    ['pki export jwks', 'Print the keys that verify service-account tokens'],
    ['pki export jwks --out site', "Write a folder to serve at the issuer's URL"],
  ],
  async run(flags, _operands, terminal) {
    if (flags.key.length === 0) warnIfUnfinished(flags.dir, terminal);
    const report = await exportJwks({
      ...flags,
      keys: flags.key,
      jwksUri: flags['jwks-uri'],
      dryRun: flags['dry-run'],
      passphrase: passphraseReader(flags['passphrase-file'], terminal),
    });
    showReport(report, flags, terminal, () => {
      if (!flags.out) return terminal.json(flags.discovery ? report.discovery : report.jwks);
      for (const file of report.files)
        terminal.line(`${report.dryRun ? 'Would write' : 'Wrote'} ${file}`);
      terminal.line(`Serve ${flags.out} at ${report.discovery!.issuer}, as application/json.`);
    });
  },
});
