import { buildExtensions } from '../../src/x509/extensions.ts';
import { generateKey, readPrivateKey } from '../../src/x509/keys.ts';
import { buildName } from '../../src/x509/name.ts';
import { signCertificate } from '../../src/x509/sign.ts';

/** A certificate and its key, made in process: a CA, or with `issuer` a client. */
export async function makePair(cn, { issuer, algorithm = 'ecdsa-p256', isCA = !issuer } = {}) {
  const { pem } = await generateKey(algorithm);
  const key = readPrivateKey(pem);
  const usages = isCA ? ['cert sign', 'crl sign'] : ['digital signature', 'client auth'];
  const spec = {
    subject: buildName([{ type: 'CN', value: cn }]),
    publicKey: key.publicKey,
    extensions: buildExtensions({ usages, sans: [], isCA }),
    lifetime: 86_400_000,
  };
  return { ...(await signCertificate(spec, issuer ?? { key }, new Date())), key, keyPem: pem };
}
