import { type AsnType, Constructed, fromBER, ObjectIdentifier } from 'asn1js';
import { PkiError } from '../support/errors.ts';
import { type Certificate, parseCertificate } from './certificate.ts';

const SIGNED_DATA = '1.2.840.113549.1.7.2';
const CONTEXT_CLASS = 3;

const childNodes = (node: AsnType | undefined): AsnType[] =>
  node instanceof Constructed ? node.valueBlock.value : [];

/** The certificates, and the DER of the revocation lists, in a `.p7b` file. Checks no signature. */
export function readPkcs7(ber: Buffer): { certificates: Certificate[]; crls: Buffer[] } {
  const [type, content] = childNodes(decode(ber));
  if (!(type instanceof ObjectIdentifier) || type.getValue() !== SIGNED_DATA) {
    throw new PkiError('UNSUPPORTED', 'the PKCS#7 data is not a bundle of certificates');
  }
  const fields = childNodes(childNodes(content)[0]);
  const list = (number: number): Buffer[] =>
    childNodes(
      fields.find(
        ({ idBlock }) => idBlock.tagClass === CONTEXT_CLASS && idBlock.tagNumber === number,
      ),
    ).map((member) => Buffer.from(member.valueBeforeDecodeView));
  return { certificates: list(0).map(parseCertificate), crls: list(1) };
}

function decode(ber: Buffer): AsnType {
  let reason = 'a field is malformed';
  try {
    const { offset, result } = fromBER(ber);
    if (offset >= 0) return result;
    reason = result.error.toLowerCase() || reason;
  } catch {
    // The decoder throws on some malformed strings and dates.
  }
  throw new PkiError('INVALID_SYNTAX', `not valid PKCS#7: ${reason}`);
}
