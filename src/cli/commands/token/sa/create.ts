import { createServiceAccountToken } from '../../../../operations/token/service-account-create.ts';
import { formatDate } from '../../../../support/duration.ts';
import { defineCommand } from '../../../command.ts';
import { dir, json, passphraseFile } from '../../../options/flags.ts';
import { passphraseReader } from '../../../options/passphrase.ts';
import { warnIfUnfinished } from '../../../unfinished.ts';
import { showReport } from '../../../views/tokens.ts';

export default defineCommand({
  operands: '[NAME]',
  details:
    'Prints the token, and needs no API server. The API server accepts it until it expires, ' +
    'while a ServiceAccount of that name and UID exists.',
  flags: {
    from: { value: 'FILE', describe: "The ServiceAccount's manifest; - is standard input" },
    namespace: { value: 'NAME', alias: 'n', describe: 'Its namespace (default: default)' },
    uid: { value: 'UID', describe: 'Its metadata.uid' },
    expiry: { value: 'DURATION', describe: 'How long the token lasts (default: 1h)' },
    audience: {
      value: 'TEXT',
      repeatable: true,
      describe: 'Whom it is for (default: the API server)',
    },
    issuer: {
      value: 'URL',
      describe:
        "The API server's --service-account-issuer (default: cluster.yaml's, else kubeadm's)",
    },
    key: { value: 'FILE', describe: "The signing key (default: the cluster folder's)" },
    dir,
    'passphrase-file': passphraseFile,
    json,
  },
  examples: [
    [
      'kubectl get serviceaccount builder -n ci -o yaml | pki token sa create --from -',
      'Sign a token for an hour',
    ],
    [
      'pki token sa create builder -n ci --uid 0b5c3a4e-7f1d-4c8a-9e26-51d0a7c3b9f4 --key /etc/kubernetes/pki/sa.key',
      "Sign with a kubeadm cluster's key",
    ],
  ],
  async run(flags, [name], terminal) {
    if (!flags.key) warnIfUnfinished(flags.dir, terminal);
    const report = await createServiceAccountToken({
      ...flags,
      name,
      audiences: flags.audience,
      passphrase: passphraseReader(flags['passphrase-file'], terminal),
    });
    showReport(report, flags, terminal, () => {
      terminal.line(report.token);
      terminal.stderrLine(`For ${report.username}, until ${formatDate(report.expires)}`);
      terminal.stderrLine(`Issuer: ${report.issuer}`);
    });
  },
});
