import { verifyServiceAccountToken } from '../../../../operations/token/service-account-verify.ts';
import { defineCommand } from '../../../command.ts';
import { dir, json, passphraseFile } from '../../../options/flags.ts';
import { passphraseReader } from '../../../options/passphrase.ts';
import { warnIfUnfinished } from '../../../unfinished.ts';
import { showReport, showVerdict } from '../../../views/tokens.ts';

export default defineCommand({
  operands: 'TOKEN_FILE',
  details:
    'TOKEN_FILE may be - for standard input. Times have the 60 seconds of leeway that the API ' +
    'server gives. Only the API server knows whether the ServiceAccount, and any pod or Secret ' +
    'that the token is bound to, still exist.',
  flags: {
    key: {
      value: 'FILE',
      repeatable: true,
      describe: "A key, a certificate or a JWKS (default: the cluster folder's sa.pub)",
    },
    issuer: { value: 'URL', describe: 'The issuer that the token must name' },
    audience: { value: 'TEXT', repeatable: true, describe: 'The token must be for one of these' },
    dir,
    'passphrase-file': passphraseFile,
    json,
  },
  examples: [
    [
      'kubectl create token default | pki token sa verify -',
      "Check a token against the cluster folder's keys",
    ],
    [
      'kubectl create token default | pki token sa verify - --key /etc/kubernetes/pki/sa.pub',
      'See whether a control plane signs with this key',
    ],
  ],
  async run(flags, [tokenFile], terminal) {
    if (flags.key.length === 0) warnIfUnfinished(flags.dir, terminal);
    const verdict = await verifyServiceAccountToken({
      tokenFile: tokenFile!,
      dir: flags.dir,
      keys: flags.key,
      issuer: flags.issuer,
      audiences: flags.audience,
      passphrase: passphraseReader(flags['passphrase-file'], terminal),
    });
    showReport(verdict, flags, terminal, () => showVerdict(verdict, terminal));
    return verdict.valid ? 0 : 1;
  },
});
