import { Element, requireElement, TAG } from './der.ts';
import { readKeyAlgorithm, keyBits } from './keys.ts';

// An RSA or EC private key has a copy of its public value: the modulus, or the point. Comparing it
// finds a certificate's key among thousands without loading all. Only loading shows that it is true.

/** The modulus or point of a public key, as text to compare or to look up by. */
export function publicValue(publicKey: Buffer): string {
  try {
    const bits = keyBits(publicKey);
    if (!readKeyAlgorithm(publicKey).startsWith('rsa-')) return bits.toString('latin1');
    return requireElement(new Element(bits).children()[0]).text('latin1');
  } catch {
    // A damaged key matches nothing but itself.
    return publicKey.toString('latin1');
  }
}

/** The `publicValue` that an unencrypted private key in DER has a copy of, if it has one. */
export function statedPublicValue(privateKey: Buffer): string | undefined {
  try {
    const outer = new Element(privateKey).children();
    const isPkcs8 = outer[1]?.tag === TAG.sequence;
    const fields = isPkcs8 ? new Element(requireElement(outer[2]).content).children() : outer;
    // PKCS#1 has the modulus after its version; SEC1 has the point in its optional field 1.
    if (fields[1]?.tag === TAG.integer) return fields[1].text('latin1');
    const point = fields.find(({ tag }) => tag === TAG.explicit + 1)?.children()[0];
    return point?.content.toString('latin1', 1);
  } catch {
    // It is of another kind, or damaged. Only loading it can tell.
    return undefined;
  }
}
