import { parse, resolve } from 'node:path';
import { type PairOptions, readCertificateWithKey } from '../../export/certificate-with-key.ts';
import { chooseKeyring } from '../../signers/choose.ts';
import { type OutputOptions, writeOutput } from '../../store/output.ts';
import { PkiError } from '../../support/errors.ts';
import { option, programOnly } from '../../support/wording.ts';
import { type CertificateSummary, summarizeCertificate } from '../../x509/certificate.ts';
import type { Passphrase } from '../../x509/key-files.ts';
import { readPrivateKey } from '../../x509/keys.ts';
import { kubernetesUser } from '../../x509/name.ts';

export interface ExportPkcs12Options extends PairOptions, OutputOptions {
  /** Protects the new file. A dry run does not ask for it. */
  password: Passphrase;
  /** Default: the source file's name, ending in `.p12`, in the current folder. */
  out?: string;
  /** What Java calls the alias, and a browser shows. Default: the certificate's CN. */
  name?: string;
}

export interface Pkcs12Export {
  out: string;
  name: string;
  /** The key's certificate, then its issuers. */
  certificates: CertificateSummary[];
  warnings: string[];
  dryRun: boolean;
}

/** Writes a certificate, its key and its issuers as one PKCS#12 file, for a browser or Java. */
export async function exportPkcs12(options: ExportPkcs12Options): Promise<Pkcs12Export> {
  const { path, key, certificates, warnings } = await readCertificateWithKey(
    options,
    chooseKeyring(options),
  );
  const stem = parse(path).name;
  const { out = `${stem}.p12`, name = kubernetesUser(certificates[0].subject) ?? stem } = options;
  const { dryRun = false } = options;
  // Check that the file can be written before asking for a password.
  await writeOutput([{ path: resolve(out), content: '' }], { ...options, dryRun: true });
  if (!dryRun) {
    const password = await readPassword(options.password);
    if (/[^ -~]/.test(password)) warnings.push('Java takes only ASCII passwords');
    const { createPkcs12 } = await import('../../x509/pkcs12.ts');
    const contents = { name, key: readPrivateKey(key.plainPem()), certificates };
    const content = await createPkcs12(contents, password);
    await writeOutput([{ path: resolve(out), content }], options);
  }
  return { out, name, certificates: certificates.map(summarizeCertificate), warnings, dryRun };
}

async function readPassword(source: Passphrase): Promise<string> {
  const password = typeof source === 'function' ? await source() : source;
  if (password) return password;
  throw new PkiError('USAGE', 'a PKCS#12 file needs a password', {
    hint: `give it with ${option('password')}${programOnly(', or in PKI_EXPORT_PASSWORD')}`,
  });
}
