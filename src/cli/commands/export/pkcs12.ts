import { exportPkcs12 } from '../../../operations/export/pkcs12.ts';
import { formatDate } from '../../../support/duration.ts';
import { PkiError } from '../../../support/errors.ts';
import { count } from '../../../support/text.ts';
import { defineCommand } from '../../command.ts';
import { SOURCE_HELP, pairFlags, pairOptions, wroteOrWouldWrite } from '../../options/export.ts';
import { passphraseReader } from '../../options/passphrase.ts';

export default defineCommand({
  operands: 'SOURCE',
  details: `${SOURCE_HELP} The file holds the key, the certificate and its issuers, under AES-256.`,
  flags: {
    out: { value: 'FILE', describe: "Default: the source's name, ending in .p12" },
    name: {
      value: 'NAME',
      describe: 'The alias in Java, the label in a browser (default: the CN)',
    },
    'password-file': {
      value: 'FILE',
      describe: "Holds the new file's password (default: $PKI_EXPORT_PASSWORD, else a prompt)",
    },
    ...pairFlags,
  },
  examples: [['pki export pkcs12 admin', 'Write admin.p12, asking for a password']],
  async run(flags, [source], terminal) {
    if (flags.out === '-') throw new PkiError('USAGE', '--out must name a file');
    // This must never be the CA's passphrase, because whoever gets the file is told this password.
    const promptOptions = {
      variable: 'PKI_EXPORT_PASSWORD',
      prompt: 'New password: ',
      confirm: true,
    };
    const result = await exportPkcs12({
      ...pairOptions(source!, flags, terminal),
      out: flags.out,
      name: flags.name,
      password: passphraseReader(flags['password-file'], terminal, promptOptions),
    });
    for (const warning of result.warnings) terminal.warn(warning);
    if (flags.json) return terminal.json(result);
    const [certificate, ...issuers] = result.certificates;
    terminal.line(
      `${wroteOrWouldWrite(result.dryRun)} ${result.out}: a key, its certificate and ${count(issuers.length, 'issuer')}`,
    );
    terminal.table(
      [
        ['Name', result.name],
        ['Subject', certificate!.subject],
        ['Expires', formatDate(certificate!.notAfter)],
      ],
      '  ',
    );
  },
});
