import { buildCertificateSpec } from '../../profiles/identity.ts';
import { MINUTE, timestamp } from '../../support/duration.ts';
import { type ExecCredential, requestedVersion } from '../../tokens/exec-credential.ts';
import { certificatePem } from '../../x509/certificate.ts';
import { generateKey } from '../../x509/keys.ts';
import { signCertificate } from '../../x509/sign.ts';
import {
  type CredentialOptions,
  resolveCredentialOptions,
  loadCredentialSigner,
} from '../../lifecycle/issue/on-demand.ts';

/** Signs a short-lived client certificate for a new key. Takes no lock, and writes nothing. */
export async function execCredential(options: CredentialOptions = {}): Promise<ExecCredential> {
  const { now = new Date() } = options;
  const apiVersion = requestedVersion(options.execInfo);
  const { identity, lifetime, dir } = await resolveCredentialOptions(options);
  const [key, signer] = await Promise.all([
    generateKey(identity.keyAlgorithm ?? 'ecdsa-p256'),
    loadCredentialSigner(dir, options),
  ]);
  const { certificate } = await signCertificate(
    buildCertificateSpec(identity, key.publicKey, lifetime),
    signer,
    now,
  );
  // The client asks again a little early, in case the server's clock is ahead of ours.
  const refresh = certificate.notAfter.getTime() - Math.min(lifetime / 10, 5 * MINUTE);
  return {
    apiVersion,
    kind: 'ExecCredential',
    status: {
      expirationTimestamp: timestamp(refresh),
      clientCertificateData: certificatePem(certificate),
      clientKeyData: key.pem,
    },
  };
}
