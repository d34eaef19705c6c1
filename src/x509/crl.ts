import { AsnConvert } from '@peculiar/asn1-schema';
import {
  AuthorityKeyIdentifier,
  CRLNumber,
  id_ce_cRLNumber,
  KeyIdentifier,
  RevokedCertificate,
  TBSCertList,
  Time,
  Version,
} from '@peculiar/asn1-x509';
import { Integer } from 'asn1js';
import { PkiError, errorReason } from '../support/errors.ts';
import { serialize, toArrayBuffer, toSchemaExtension, withRawFields } from './asn1.ts';
import type { Certificate } from './certificate.ts';
import { EXTENSION, type Extension } from './extensions.ts';
import { formatName, type Name, parseName } from './name.ts';
import { formatSerial } from './serial.ts';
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

const CrlBody = withRawFields(TBSCertList, 'signature', 'issuer');
/** The library's own limit would refuse a list of a few thousand entries. */
const PARSE_LIMITS = { berOptions: { maxNodes: 1_000_000 } };

/** A revocation list in DER, the one form that etcd reads. */
export async function createCrl(
  spec: CrlSpec,
  { certificate: issuer, key }: Issuer & { certificate: Certificate },
  now: Date,
): Promise<Buffer> {
  checkSigningKey(key, issuer.publicKey);
  const entries = spec.revoked.map(toEntry);
  const extensions = crlExtensions(issuer, spec.number ?? now.getTime());
  return signEnvelope(key, (algorithm) =>
    serialize(
      new CrlBody({
        version: Version.v2,
        signature: toArrayBuffer(algorithm),
        issuer: toArrayBuffer(issuer.subject.der),
        thisUpdate: new Time(now),
        nextUpdate: new Time(now.getTime() + spec.lifetime),
        // RFC 5280, 5.1.2.6: an empty list is left out.
        revokedCertificates: entries.length > 0 ? entries : undefined,
        crlExtensions: extensions.map(toSchemaExtension),
      }),
    ),
  );
}

function toEntry({ serial, revokedAt }: Revocation): RevokedCertificate {
  if (!/^[0-9a-f]+$/i.test(serial)) {
    throw new PkiError('UNSUPPORTED', `cannot revoke the serial "${serial}": not positive hex`);
  }
  const { valueHexView } = Integer.fromBigInt(BigInt(`0x${serial}`)).valueBlock;
  return new RevokedCertificate({
    userCertificate: toArrayBuffer(valueHexView),
    revocationDate: new Time(revokedAt),
  });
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
export function crlSigningProblem(issuer: Certificate): string | undefined {
  if (issuer.keyUsages?.includes('crl sign') ?? true) return undefined;
  return `"${formatName(issuer.subject)}" lacks the usage "crl sign", so OpenSSL refuses its CRLs`;
}

/** Decodes one revocation list from DER. `verifySignature` checks who signed it. */
export function parseCrl(der: Buffer): Crl {
  try {
    const signed = decodeEnvelope(der);
    const body = AsnConvert.parse(signed.body, CrlBody, PARSE_LIMITS);
    const number = body.crlExtensions?.find(({ extnID }) => extnID === id_ce_cRLNumber)?.extnValue;
    return {
      ...signed,
      der,
      issuer: parseName(Buffer.from(body.issuer)),
      thisUpdate: body.thisUpdate.getTime(),
      nextUpdate: body.nextUpdate?.getTime(),
      // The library gives a long integer as decimal text.
      number: number && Number(AsnConvert.parse(number, CRLNumber).value),
      revoked: (body.revokedCertificates ?? []).map(({ userCertificate, revocationDate }) => ({
        serial: formatSerial(Buffer.from(userCertificate)),
        revokedAt: revocationDate.getTime(),
      })),
    };
  } catch (cause) {
    throw new PkiError('INVALID_SYNTAX', `not a valid revocation list: ${errorReason(cause)}`, {
      cause,
    });
  }
}
