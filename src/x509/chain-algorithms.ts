import type { Certificate } from './certificate.ts';
import { decodeOid, Element, TAG } from './der.ts';

// The key and signature algorithms that Go accepts in a chain.

const MIN_RSA_BITS = 1024;
/** crypto/tls refuses a larger key from a peer. */
const MAX_HANDSHAKE_RSA_BITS = 8192;

/** Why Go cannot use the certificate's key to check what it `signs`. TLS 1.3 has no scheme for P-224. */
export function keyProblem(
  { keyAlgorithm }: Certificate,
  signs: 'handshake' | 'certificates',
): string | undefined {
  const bits = Number(/^rsa-(\d+)$/.exec(keyAlgorithm)?.[1]);
  const isUsable =
    /^(ecdsa-p(256|384|521)|ed25519)$/.test(keyAlgorithm) ||
    (signs === 'handshake'
      ? bits >= MIN_RSA_BITS && bits <= MAX_HANDSHAKE_RSA_BITS
      : bits >= MIN_RSA_BITS || keyAlgorithm === 'ecdsa-p224');
  return isUsable ? undefined : `has a key of ${keyAlgorithm}, which Kubernetes cannot use`;
}

/** Why Go refuses the way in which the certificate is signed. */
export function signatureProblem(
  certificate: Certificate,
  issuer?: Certificate,
): string | undefined {
  const { signatureAlgorithm } = certificate;
  const family = /^(?:(rsa|ecdsa)-sha(?:256|384|512)|(rsa)pss|(ed25519))$/
    .exec(signatureAlgorithm)
    ?.slice(1)
    .join('');
  if (!family) return `is signed with ${signatureAlgorithm}, which Kubernetes refuses`;
  if (signatureAlgorithm === 'rsapss' && !hasUsualPssParameters(certificate)) {
    return 'is signed with RSA-PSS parameters that Kubernetes refuses: it needs SHA-256, SHA-384 or SHA-512 throughout, and a salt as long as the hash';
  }
  const issuerKey = issuer?.keyAlgorithm;
  return issuerKey?.startsWith(family) === false
    ? `claims a signature of ${signatureAlgorithm}, but its CA has a key of ${issuerKey}`
    : undefined;
}

/** The bytes of salt that go with SHA-256, SHA-384 and SHA-512. */
const SALT_LENGTHS: Record<string, number> = {
  '2.16.840.1.101.3.4.2.1': 32,
  '2.16.840.1.101.3.4.2.2': 48,
  '2.16.840.1.101.3.4.2.3': 64,
};
const MGF1 = '1.2.840.113549.1.1.8';

function hasUsualPssParameters({ der }: Certificate): boolean {
  try {
    const fields = new Element(der).children()[1]!.children()[1]!.children();
    const [hash, mask, salt, trailer] = [0, 1, 2, 3].map(
      (field) => fields.find(({ tag }) => tag === TAG.explicit + field)?.children()[0],
    );
    const hashOid = decodeOid(hash!.children()[0]);
    const [maskOid, maskHash] = mask!.children();
    return (
      decodeOid(maskOid) === MGF1 &&
      decodeOid(maskHash!.children()[0]) === hashOid &&
      Number.parseInt(salt!.text('hex'), 16) === SALT_LENGTHS[hashOid] &&
      (trailer?.text('hex') ?? '01') === '01'
    );
  } catch {
    // A parameter that is left out stands for SHA-1, or for a salt of its length.
    return false;
  }
}
