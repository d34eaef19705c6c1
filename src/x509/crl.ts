import { AsnConvert } from '@peculiar/asn1-schema';
import {
  AuthorityKeyIdentifier,
  CRLNumber,
  id_ce_cRLNumber,
  KeyIdentifier,
  RevokedCertificate,
  Time,
} from '@peculiar/asn1-x509';
import { PkiError, reasonOf } from '../support/errors.ts';
import { type Certificate, decodeSerial } from './certificate.ts';
import {
  decodeTime,
  Element,
  encode,
  encodeInteger,
  encodeList,
  encodeTime,
  required,
  sequence,
  TAG,
} from './der.ts';
import { decodeExtensions, encodeExtensions, EXTENSION, type Extension } from './extensions.ts';
import { decodeName, formatName, type Name } from './name.ts';
import type { Issuer } from './sign.ts';
import { checkSigningKey, decodeEnvelope, type Signed, signEnvelope } from './signature.ts';

export interface Revocation {
  /** Hex, as in `Certificate.serial`. */
  serial: string;
  revokedAt: Date;
}

export interface CrlSpec {
  revoked: readonly Revocation[];
  /** Milliseconds from `now` to the next update. */
  lifetime: number;
  /** Must grow from one list to the next. Default: `now` in milliseconds. */
  number?: number;
}

export interface Crl extends Signed {
  der: Buffer;
  issuer: Name;
  thisUpdate: Date;
  nextUpdate: Date | undefined;
  number: number | undefined;
  revoked: Revocation[];
}

const VERSION_2 = encodeInteger(1n);

/** A revocation list in DER, the one form that etcd reads. */
export async function createCrl(
  spec: CrlSpec,
  { certificate: issuer, key }: Issuer & { certificate: Certificate },
  now: Date,
): Promise<Buffer> {
  checkSigningKey(key, issuer.publicKey);
  const entries = spec.revoked.map(encodeEntry);
  const extensions = crlExtensions(issuer, spec.number ?? now.getTime());
  return signEnvelope(key, (algorithm) =>
    sequence(
      VERSION_2,
      algorithm,
      issuer.subject.der,
      encodeTime(now),
      encodeTime(new Date(now.getTime() + spec.lifetime)),
      // RFC 5280, 5.1.2.6: an empty list is left out.
      ...(entries.length > 0 ? [encodeList(TAG.sequence, entries)] : []),
      encode(TAG.explicit, encodeExtensions(extensions)),
    ),
  );
}

const serialize = (value: object): Buffer => Buffer.from(AsnConvert.serialize(value));

function encodeEntry({ serial, revokedAt }: Revocation): Buffer {
  if (!/^[0-9a-f]+$/i.test(serial)) {
    throw new PkiError('UNSUPPORTED', `cannot revoke the serial "${serial}": not positive hex`);
  }
  const { content } = new Element(encodeInteger(BigInt(`0x${serial}`)));
  const userCertificate = Uint8Array.from(content).buffer;
  return serialize(
    new RevokedCertificate({ userCertificate, revocationDate: new Time(revokedAt) }),
  );
}

function crlExtensions({ subjectKeyId }: Certificate, number: number): Extension[] {
  const numbered = {
    oid: id_ce_cRLNumber,
    critical: false,
    value: serialize(new CRLNumber(number)),
  };
  if (!subjectKeyId) return [numbered];
  const authority = new AuthorityKeyIdentifier({ keyIdentifier: new KeyIdentifier(subjectKeyId) });
  return [
    { oid: EXTENSION.authorityKeyId, critical: false, value: serialize(authority) },
    numbered,
  ];
}

/** Why OpenSSL would refuse this CA's lists, if it would. etcd checks no list's signature. */
export function crlSigningFault(issuer: Certificate): string | undefined {
  if (issuer.keyUsages?.includes('crl sign') ?? true) return undefined;
  return `"${formatName(issuer.subject)}" lacks the usage "crl sign", so OpenSSL refuses its CRLs`;
}

/** Decodes one revocation list from DER. `verifySignature` checks who signed it. */
export function parseCrl(der: Buffer): Crl {
  try {
    const signed = decodeEnvelope(der);
    const fields = new Element(signed.body).children();
    if (fields[0]?.tag === TAG.integer) fields.shift();
    const [, issuer, thisUpdate, ...optional] = fields;
    const find = (...tags: number[]): Element | undefined =>
      optional.find(({ tag }) => tags.includes(tag));
    const nextUpdate = find(TAG.utcTime, TAG.generalizedTime);
    const extensions = decodeExtensions(find(TAG.explicit)?.children()[0]);
    const number = extensions.find(({ oid }) => oid === id_ce_cRLNumber)?.value;
    return {
      ...signed,
      der,
      issuer: decodeName(issuer),
      thisUpdate: decodeTime(thisUpdate),
      nextUpdate: nextUpdate && decodeTime(nextUpdate),
      number: number && Number.parseInt(new Element(number).text('hex'), 16),
      revoked: (find(TAG.sequence)?.children() ?? []).map((entry) => {
        const [serial, date] = entry.children();
        return {
          serial: decodeSerial(required(serial, TAG.integer)),
          revokedAt: decodeTime(date),
        };
      }),
    };
  } catch (cause) {
    throw new PkiError('INVALID_SYNTAX', `not a valid revocation list: ${reasonOf(cause)}`, {
      cause,
    });
  }
}
