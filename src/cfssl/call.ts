import { fileKeyring } from '../signers/file-keyring.ts';
import type { Keyring, OpenKey } from '../signers/keyring.ts';
import { keyInFile, loadKey } from '../signers/load.ts';
import { at, PkiError } from '../support/errors.ts';
import { readBytes, STANDARD_INPUT } from '../support/files.ts';
import { type Certificate, readCertificates } from '../x509/certificate.ts';
import type { Passphrase } from '../x509/key-files.ts';
import type { Issuer } from '../x509/sign.ts';

export type Warn = (message: string) => void;

/** One run of a cfssl command. */
export interface CfsslCall {
  flags: ReadonlyMap<string, string>;
  operands: readonly string[];
  env: Record<string, string | undefined>;
  passphrase: Passphrase | undefined;
  now: Date;
  warn: Warn;
}

export const inputDisplayName = (path: string): string =>
  path === STANDARD_INPUT ? 'standard input' : path;

export function requiredFlag(call: CfsslCall, name: string): string {
  const value = call.flags.get(name);
  if (value === undefined) throw new PkiError('USAGE', `-${name} is required`);
  return value;
}

/** The operands, which must fit `usage`, such as `CSR [SUBJECT]`. */
export function requireOperands(
  { operands }: Pick<CfsslCall, 'operands'>,
  usage: string,
): string[] {
  const expected = usage.split(' ').filter(Boolean);
  const missing = expected.filter((word) => !word.startsWith('['))[operands.length];
  if (missing) throw new PkiError('USAGE', `${missing} is missing`);
  if (operands.length <= expected.length) return [...operands];
  throw new PkiError('USAGE', `unexpected argument "${operands[expected.length]}"`);
}

/** The bytes that `PATH`, `file:PATH` or `env:NAME` stands for. */
export function readReference(call: CfsslCall, reference: string): Buffer {
  if (!reference.startsWith('env:')) return readBytes(reference.replace(/^file:/, ''));
  const value = call.env[reference.slice('env:'.length)];
  if (!value) throw new PkiError('NOT_FOUND', `${reference}: the variable is empty or not set`);
  return Buffer.from(value);
}

export function loadCertificates(
  call: CfsslCall,
  reference: string,
): [Certificate, ...Certificate[]] {
  const bytes = readReference(call, reference);
  return at(inputDisplayName(reference), () => readCertificates(bytes));
}

const cfsslKeyring = (call: CfsslCall): Keyring =>
  fileKeyring(call.env.CFSSL_CA_PK_PASSWORD || call.passphrase);

/** Opens a key without checking it against a certificate. */
export function openKey(
  call: CfsslCall,
  reference: string,
  content: Buffer = readReference(call, reference),
): Promise<OpenKey> {
  return cfsslKeyring(call).open({ content, place: inputDisplayName(reference) });
}

export async function loadSigner(
  call: CfsslCall,
  ca: string = requiredFlag(call, 'ca'),
  caKey: string = requiredFlag(call, 'ca-key'),
): Promise<Issuer & { certificate: Certificate }> {
  const [certificate, ...others] = loadCertificates(call, ca);
  if (others.length > 0) {
    const message = `${inputDisplayName(ca)}: holds ${others.length + 1} certificates, not one`;
    throw new PkiError('AMBIGUOUS', message, { hint: "give the signer's certificate alone" });
  }
  const location = keyInFile(inputDisplayName(caKey), readReference(call, caKey));
  const owner = { publicKey: certificate.publicKey, path: inputDisplayName(ca) };
  const key = await loadKey(cfsslKeyring(call), location, owner);
  return { certificate, key };
}
