import { formatDate } from '../support/duration.ts';
import { PkiError } from '../support/errors.ts';
import { allowsUsage, type Certificate, isSelfSigned } from './certificate.ts';
import { formatName } from './name.ts';

/** Refuses a CA that Kubernetes could not issue under. `chain` runs from that CA to its root. */
export async function checkAuthorityPath(chain: Certificate[], now: Date): Promise<void> {
  chain.forEach((certificate, casBelow) => {
    const fault = faultOf(certificate, casBelow, now);
    if (fault) throw new PkiError('CA_INVALID', `"${formatName(certificate.subject)}" ${fault}`);
  });
  const top = chain.at(-1)!;
  if (!isSelfSigned(top)) {
    throw new PkiError(
      'CA_INVALID',
      `the issuer "${formatName(top.issuer)}" is not among the files`,
      {
        hint: 'give the whole chain, up to and including the root',
      },
    );
  }
  if (chain.length === 1) return;

  const { Certificate: PathCertificate, CertificateChainValidationEngine } = await import('pkijs');
  const parsed = chain.map(({ der }) => PathCertificate.fromBER(Uint8Array.from(der)));
  const { result, resultMessage } = await new CertificateChainValidationEngine({
    trustedCerts: parsed.slice(-1),
    certs: parsed.slice(0, -1).reverse(),
    checkDate: now,
    // The chain was built by signature, with more kinds of key than pkijs knows.
    findIssuer: async (certificate) => parsed.slice(parsed.indexOf(certificate) + 1).slice(0, 1),
  }).verify();
  if (!result) throw new PkiError('CA_INVALID', `the chain is not valid: ${resultMessage}`);
}

/** The usual faults, by name; path validation would only say that the path fails, or miss them. */
function faultOf(certificate: Certificate, casBelow: number, now: Date): string | undefined {
  const { isCA, keyUsages, pathLength } = certificate;
  if (!isCA) return 'is not a CA: it needs basicConstraints CA:TRUE';
  if (keyUsages && !keyUsages.includes('cert sign')) return 'lacks the key usage keyCertSign';
  if (pathLength !== undefined && pathLength < casBelow) {
    return `has path length ${pathLength}, which allows no further CA below it here`;
  }
  if (!allowsUsage(certificate, 'client auth') || !allowsUsage(certificate, 'server auth')) {
    return 'has an extended key usage that leaves out serverAuth or clientAuth';
  }
  return faultInUse(certificate, now);
}

/** Why Kubernetes would refuse this certificate now, whatever it is for. */
export function faultInUse(certificate: Certificate, now: Date): string | undefined {
  const { notBefore, notAfter, signatureAlgorithm } = certificate;
  if (notAfter <= now) return `expired on ${formatDate(notAfter)}`;
  if (notBefore > now) return `is not valid until ${formatDate(notBefore)}`;
  const isWeak = /sha1|md5/.test(signatureAlgorithm) && !isSelfSigned(certificate);
  return isWeak ? `is signed with ${signatureAlgorithm}, which Kubernetes refuses` : undefined;
}
