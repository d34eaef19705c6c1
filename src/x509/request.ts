import { Attributes, CertificationRequestInfo } from '@peculiar/asn1-csr';
import { AsnConvert } from '@peculiar/asn1-schema';
import { Attribute, Extensions } from '@peculiar/asn1-x509';
import { PkiError, errorReason } from '../support/errors.ts';
import { decodeText } from '../support/files.ts';
import {
  fromSchemaExtension,
  serialize,
  toArrayBuffer,
  toSchemaExtension,
  withRawFields,
} from './asn1.ts';
import { EXTENSION, type Extension } from './extensions.ts';
import { readKeyAlgorithm, isAcceptedAlgorithm } from './keys.ts';
import { type Name, parseName } from './name.ts';
import { isDer, readPemBlocks, toPem } from './pem.ts';
import { decodeSans, type San } from './san.ts';
import { decodeEnvelope, type Signed, signEnvelope, verifySignature } from './signature.ts';
import type { Signer } from './signer.ts';

/** A PKCS#10 request. All but its public key is only what the requester claims. */
export interface CertificateRequest extends Signed {
  der: Buffer;
  subject: Name;
  publicKey: Buffer;
  keyAlgorithm: string;
  extensions: Extension[];
  sans: San[];
}

const EXTENSION_REQUEST = '1.2.840.113549.1.9.14';
const RequestBody = withRawFields(CertificationRequestInfo, 'subject', 'subjectPKInfo');

/** Decodes one request from DER. Checks no signature. */
export function parseRequest(der: Buffer): CertificateRequest {
  try {
    const signed = decodeEnvelope(der);
    const { subject, subjectPKInfo, attributes } = AsnConvert.parse(signed.body, RequestBody);
    const publicKey = Buffer.from(subjectPKInfo);
    const requested = attributes.find(({ type }) => type === EXTENSION_REQUEST)?.values[0];
    const extensions = requested
      ? Array.from(AsnConvert.parse(requested, Extensions), fromSchemaExtension)
      : [];
    const names = extensions.find(({ oid }) => oid === EXTENSION.subjectAltName);
    const sans = names ? decodeSans(names.value) : [];
    const keyAlgorithm = readKeyAlgorithm(publicKey);
    return {
      ...signed,
      der,
      subject: parseName(Buffer.from(subject)),
      publicKey,
      keyAlgorithm,
      extensions,
      sans,
    };
  } catch (cause) {
    const message = `not a valid certificate request: ${errorReason(cause)}`;
    throw new PkiError('INVALID_REQUEST', message, { cause });
  }
}

/**
 * Reads a request in PEM or DER, and checks its signature and that its key algorithm is accepted.
 */
export function readRequest(input: string | Buffer): CertificateRequest {
  const request = parseRequest(requestDer(input));
  if (!verifySignature(request, request.publicKey)) {
    throw new PkiError('INVALID_REQUEST', "the request's signature does not match its key");
  }
  if (!isAcceptedAlgorithm(request.keyAlgorithm)) {
    throw new PkiError(
      'INVALID_REQUEST',
      `a ${request.keyAlgorithm} key is too weak or unsupported`,
      {
        hint: 'ask for a request with an ECDSA P-256 key, or an RSA key of 2048 to 8192 bits',
      },
    );
  }
  return request;
}

function requestDer(input: string | Buffer): Buffer {
  if (typeof input !== 'string' && isDer(input)) return input;
  const blocks = readPemBlocks(typeof input === 'string' ? input : decodeText(input));
  const requests = blocks.filter(({ label }) => label.endsWith('CERTIFICATE REQUEST'));
  if (requests.length === 1) return requests[0]!.der;
  throw new PkiError('INVALID_REQUEST', `holds ${requests.length} certificate requests, not one`);
}

/** A request in PEM. */
export async function createRequest(
  subject: Name,
  extensions: readonly Extension[],
  key: Signer,
): Promise<string> {
  const requested = new Attribute({
    type: EXTENSION_REQUEST,
    values: [AsnConvert.serialize(new Extensions(extensions.map(toSchemaExtension)))],
  });
  const body = serialize(
    new RequestBody({
      subject: toArrayBuffer(subject.der),
      subjectPKInfo: toArrayBuffer(key.publicKey),
      attributes: new Attributes(extensions.length > 0 ? [requested] : []),
    }),
  );
  return toPem('CERTIFICATE REQUEST', await signEnvelope(key, () => body));
}
