import { parse, resolve } from 'node:path';
import { parseDomainName } from '../../cluster/config/values.ts';
import { type PairOptions, readCertificateWithKey } from '../../export/certificate-with-key.ts';
import { checkNamespace } from '../../kubeconfig/editor.ts';
import { embed } from '../../kubeconfig/write.ts';
import { chooseKeyring } from '../../signers/choose.ts';
import { type OutputOptions, writeOutput } from '../../store/output.ts';
import { at } from '../../support/errors.ts';
import { option } from '../../support/wording.ts';
import { fillTemplate } from '../../yaml/template.ts';
import { renderYaml } from '../../yaml/write.ts';
import { certificatePem, isSelfSigned } from '../../x509/certificate.ts';

export interface ExportSecretOptions extends PairOptions, OutputOptions {
  /** Default: the source file's name without its extension. */
  name?: string;
  /** Default: none, so that kubectl chooses. */
  namespace?: string;
  /** Where to write the manifest. Default: nowhere. */
  out?: string;
}

export interface TlsSecret {
  apiVersion: 'v1';
  kind: 'Secret';
  type: 'kubernetes.io/tls';
  metadata: { name: string; namespace?: string };
  /** In base64. `tls.crt` has the intermediates too; `ca.crt` is the last issuer that was found. */
  data: { 'tls.crt': string; 'tls.key': string; 'ca.crt'?: string };
}

/**
 * A certificate and its key as a `kubernetes.io/tls` Secret. The key in it is not encrypted. A dry
 * run leaves it empty.
 */
export async function exportSecret(
  options: ExportSecretOptions,
): Promise<{ secret: TlsSecret; warnings: string[] }> {
  const { path, key, certificates, warnings } = await readCertificateWithKey(
    options,
    chooseKeyring(options),
  );
  const [leaf, ...issuers] = certificates;
  const lastInChain = certificates.at(-1)!;
  const hasAuthority = issuers.length > 0 || isSelfSigned(leaf);
  const [secret] = fillTemplate('tls-secret.yaml', {
    name: at(option('name'), () =>
      parseDomainName(options.name ?? parse(path).name.replace(/[^\w.-]|_/g, '-')),
    ),
    namespace: options.namespace === undefined ? undefined : checkNamespace(options.namespace),
    certificate: embed(certificatePem(leaf, ...issuers.filter((ca) => !isSelfSigned(ca)))),
    key: options.dryRun ? '' : embed(key.plainPem()),
    authority: hasAuthority ? embed(certificatePem(lastInChain)) : undefined,
  }) as [TlsSecret];
  if (options.out !== undefined) {
    await writeOutput([{ path: resolve(options.out), content: renderYaml(secret) }], options);
  }
  return { secret, warnings };
}
