import { createPublicKey } from 'node:crypto';
import { PkiError, errorReason } from '../../support/errors.ts';
import { type Certificate, parseCertificate } from '../../x509/certificate.ts';
import { guessPemLabel } from '../../x509/der-label.ts';
import {
  readKeyAlgorithm,
  isEncryptedKey,
  type PrivateKey,
  exportPublicKey,
  readPrivateKey,
} from '../../x509/keys.ts';
import { isDer, readPemBlocks } from '../../x509/pem.ts';

export type Encoding = 'pem' | 'der';

/** A private key as it was found. It is loaded only when asked for, which is slow. */
export class StoredKey {
  /** For `unlockKey`: the PEM block, or the DER. */
  readonly source: string | Buffer;
  readonly der: Buffer;
  readonly format: 'pkcs1' | 'sec1' | 'pkcs8';
  readonly encrypted: boolean;
  #loaded: PrivateKey | null | undefined;
  #failure: string | undefined;

  constructor(label: string, der: Buffer, text?: string) {
    this.source = text ?? der;
    this.der = der;
    this.format = label.startsWith('RSA') ? 'pkcs1' : label.startsWith('EC') ? 'sec1' : 'pkcs8';
    this.encrypted = label.startsWith('ENCRYPTED') || isEncryptedKey(text ?? '');
  }

  /** Nothing if it is encrypted or damaged. */
  load(): PrivateKey | undefined {
    if (this.#loaded === undefined) {
      try {
        this.#loaded = readPrivateKey(this.source);
      } catch (error) {
        this.#loaded = null;
        this.#failure = errorReason(error);
      }
    }
    return this.#loaded ?? undefined;
  }

  /** What is wrong with it. Nothing if it is intact or encrypted. */
  damage(): string | undefined {
    return this.encrypted || this.load() ? undefined : this.#failure;
  }
}

type Payload =
  | { kind: 'certificate'; certificate: Certificate }
  | { kind: 'private-key'; key: StoredKey }
  | { kind: 'public-key'; publicKey: Buffer }
  | { kind: 'request' | 'crl' | 'pkcs7' | 'pkcs12' | 'unknown' };

/** One PEM block, or a whole file of DER, which gets the label that it would have in PEM. */
export type Block = Payload & {
  label: string;
  der: Buffer;
  start: number;
  end: number;
  line: number;
};

export interface Blocks {
  bytes: Buffer;
  encoding: Encoding;
  base64: boolean;
  blocks: Block[];
  /** One for each damaged block; the others are still read, as Go reads them. */
  errors: PkiError[];
}

const BEGIN = '-----BEGIN ';
const MAX_ERRORS = 20;
/** Hundreds of times the largest CA bundle. */
const MAX_BLOCKS = 50_000;
/** In mebibytes of DER. A revocation list may name 100,000 certificates. */
const [MAX_SIZE, MAX_CRL_SIZE] = [1, 4];
const KINDS_BY_LABEL: Record<string, 'request' | 'crl' | 'pkcs7' | 'pkcs12'> = {
  'CERTIFICATE REQUEST': 'request',
  'NEW CERTIFICATE REQUEST': 'request',
  'X509 CRL': 'crl',
  PKCS7: 'pkcs7',
  CMS: 'pkcs7',
  PKCS12: 'pkcs12',
};

/** What `bytes` hold as PEM, DER or the bare base64 of either; nothing if they are none of these. */
export function readBlocks(bytes: Buffer): Blocks | undefined {
  if (isDer(bytes)) return readDer(bytes);
  // Latin-1 has one character for each byte, so offsets in the text are offsets in the file.
  const text = bytes.toString('latin1');
  if (text.includes(BEGIN)) return readPem(bytes, text);
  const bare = text.replace(/^\xEF\xBB\xBF/, '').trim();
  if (/[^A-Za-z0-9+/=\s]/.test(bare)) return undefined;
  const decoded = Buffer.from(bare, 'base64');
  const inner = isDer(decoded) || decoded.includes(BEGIN) ? readBlocks(decoded) : undefined;
  return inner && { ...inner, base64: true };
}

function readPem(bytes: Buffer, text: string): Blocks {
  const result: Blocks = { bytes, encoding: 'pem', base64: false, blocks: [], errors: [] };
  let [line, lineEnd] = [1, text.indexOf('\n')];
  for (let start = text.indexOf(BEGIN), next; start >= 0; start = next) {
    next = text.indexOf(BEGIN, start + 1);
    for (; lineEnd >= 0 && lineEnd < start; line++) lineEnd = text.indexOf('\n', lineEnd + 1);
    if (result.blocks.length === MAX_BLOCKS) {
      const error = new PkiError(
        'INPUT_TOO_LARGE',
        `line ${line}: over the limit of ${MAX_BLOCKS} PEM blocks`,
      );
      return { ...result, blocks: [], errors: [error] };
    }
    try {
      const [block] = readPemBlocks(text.slice(start, next < 0 ? undefined : next));
      if (!block) throw new Error('a BEGIN line is cut short');
      const { label, der } = block;
      const position = { label, der, start, end: start + block.end, line };
      result.blocks.push(Object.assign(decode(label, der, block.text), position));
    } catch (cause) {
      result.errors.push(
        damagedBlockError(`line ${line}: ${errorReason(cause).replace(/^line \d+: /, '')}`, cause),
      );
      if (result.errors.length === MAX_ERRORS) break;
    }
  }
  return result;
}

function readDer(der: Buffer): Blocks {
  const result: Blocks = { bytes: der, encoding: 'der', base64: false, blocks: [], errors: [] };
  try {
    checkSize(der, MAX_CRL_SIZE);
    const label = guessPemLabel(der);
    result.blocks.push({ ...decode(label, der), label, der, start: 0, end: der.length, line: 1 });
  } catch (cause) {
    result.errors.push(damagedBlockError(`DER: ${errorReason(cause)}`, cause));
  }
  return result;
}

function damagedBlockError(message: string, cause: unknown): PkiError {
  return new PkiError(cause instanceof PkiError ? cause.code : 'INVALID_SYNTAX', message, {
    cause,
  });
}

function checkSize(der: Buffer, mebibytes: number): void {
  if (der.length <= mebibytes * 1024 * 1024) return;
  throw new PkiError('INPUT_TOO_LARGE', `one structure is over the limit of ${mebibytes} MiB`);
}

function decode(label: string, der: Buffer, text?: string): Payload {
  checkSize(der, label === 'X509 CRL' ? MAX_CRL_SIZE : MAX_SIZE);
  if (label === 'CERTIFICATE') return { kind: 'certificate', certificate: parseCertificate(der) };
  if (label.endsWith('PRIVATE KEY') && !/^(OPENSSH|PGP)/.test(label)) {
    return { kind: 'private-key', key: new StoredKey(label, der, text) };
  }
  if (label === 'RSA PUBLIC KEY') {
    const key = createPublicKey({ key: der, format: 'der', type: 'pkcs1' });
    return { kind: 'public-key', publicKey: exportPublicKey(key) };
  }
  if (label !== 'PUBLIC KEY')
    return { kind: Object.hasOwn(KINDS_BY_LABEL, label) ? KINDS_BY_LABEL[label]! : 'unknown' };
  // Throws if the key is malformed.
  readKeyAlgorithm(der);
  return { kind: 'public-key', publicKey: der };
}
