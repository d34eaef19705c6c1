import { createHash } from 'node:crypto';
import { Crypto } from '@peculiar/webcrypto';
import { BmpString, OctetString, type Sequence } from 'asn1js';
import * as pkijs from 'pkijs';
import { PkiError, errorReason } from '../support/errors.ts';
import { option, programOnly } from '../support/wording.ts';
import { type Certificate, parseCertificate } from './certificate.ts';
import { type PrivateKey, readPrivateKey } from './keys.ts';

// pkijs takes long to load: import this module only when a PKCS#12 file is at hand.

export interface Pkcs12Contents {
  /** What Java calls the alias, and a browser shows. */
  name: string;
  key: PrivateKey;
  /** The key's own certificate, then its issuers. */
  certificates: readonly [Certificate, ...Certificate[]];
}

export interface Pkcs12 {
  certificates: Certificate[];
  keys: PrivateKey[];
  names: string[];
}

const BAG = {
  key: '1.2.840.113549.1.12.10.1.1',
  shroudedKey: '1.2.840.113549.1.12.10.1.2',
  certificate: '1.2.840.113549.1.12.10.1.3',
};
const FRIENDLY_NAME = '1.2.840.113549.1.9.20';
const LOCAL_KEY_ID = '1.2.840.113549.1.9.21';
const PBES2 = '1.2.840.113549.1.5.13';
const [PLAIN, BY_PASSWORD] = [0, 1];
const PASSWORD_INTEGRITY = 0;

/** The MAC uses this count too, since an attacker guesses passwords against the cheapest check. */
const ITERATIONS = 100_000;
/**
 * The limit for a whole file. A file sets its own counts, so it could make reading take very long.
 */
const MAX_ITERATIONS = 2_000_000;

const engine = new pkijs.CryptoEngine({ name: 'peculiar', crypto: new Crypto() as never });
const arrayBuffer = (bytes: Uint8Array): ArrayBuffer => Uint8Array.from(bytes).buffer;

/** PBES2 with AES-256 and a SHA-256 MAC, as OpenSSL 3 and Java write by default. */
export async function createPkcs12(contents: Pkcs12Contents, password: string): Promise<Buffer> {
  const { name, key, certificates } = contents;
  if (!key.publicKey.equals(certificates[0].publicKey)) {
    throw new PkiError('KEY_MISMATCH', 'the key does not belong to the certificate');
  }
  const encryption = {
    password: arrayBuffer(Buffer.from(password)),
    contentEncryptionAlgorithm: { name: 'AES-CBC', length: 256 } as never,
    hmacHashAlgorithm: 'SHA-256',
    iterationCount: ITERATIONS,
  };
  // The key and its certificate find each other by this identifier.
  const keyId = createHash('sha1').update(certificates[0].der).digest();
  const bagAttributes = [
    new pkijs.Attribute({ type: FRIENDLY_NAME, values: [new BmpString({ value: name })] }),
    new pkijs.Attribute({ type: LOCAL_KEY_ID, values: [new OctetString({ valueHex: keyId })] }),
  ];

  const pkcs8 = key.object.export({ type: 'pkcs8', format: 'der' });
  const shrouded = new pkijs.PKCS8ShroudedKeyBag({
    parsedValue: pkijs.PrivateKeyInfo.fromBER(arrayBuffer(pkcs8)),
  });
  await shrouded.makeInternalValues(encryption, engine);
  const keyBag = new pkijs.SafeBag({ bagId: BAG.shroudedKey, bagValue: shrouded, bagAttributes });
  const certificateBags = certificates.map(({ der }, i) => {
    const certValue = new OctetString({ valueHex: der });
    const bagValue = new pkijs.CertBag({ certId: pkijs.id_CertBag_X509Certificate, certValue });
    return new pkijs.SafeBag({ bagId: BAG.certificate, bagValue, ...(i ? {} : { bagAttributes }) });
  });

  const safeContents = [
    { privacyMode: BY_PASSWORD, value: new pkijs.SafeContents({ safeBags: certificateBags }) },
    { privacyMode: PLAIN, value: new pkijs.SafeContents({ safeBags: [keyBag] }) },
  ];
  const authenticatedSafe = new pkijs.AuthenticatedSafe({ parsedValue: { safeContents } });
  await authenticatedSafe.makeInternalValues({ safeContents: [{ ...encryption }, {}] }, engine);
  const pfx = new pkijs.PFX({
    parsedValue: { integrityMode: PASSWORD_INTEGRITY, authenticatedSafe },
  });
  await pfx.makeInternalValues(
    { ...encryption, iterations: ITERATIONS, pbkdf2HashAlgorithm: 'SHA-256' },
    engine,
  );
  return Buffer.from(pfx.toSchema().toBER());
}

/**
 * Opens a PKCS#12 file. Without a password it tries the empty one, and throws `KEY_ENCRYPTED` if
 * that fails; with one, `WRONG_PASSPHRASE`. RC2 and 3DES around certificates are `UNSUPPORTED`.
 */
export async function readPkcs12(der: Buffer, password?: string): Promise<Pkcs12> {
  try {
    return await open(pkijs.PFX.fromBER(arrayBuffer(der)), password);
  } catch (cause) {
    if (cause instanceof PkiError) throw cause;
    throw new PkiError('INVALID_SYNTAX', `not a valid PKCS#12 file: ${errorReason(cause)}`, {
      cause,
    });
  }
}

async function open(pfx: pkijs.PFX, password: string | undefined): Promise<Pkcs12> {
  const secret = { password: arrayBuffer(Buffer.from(password ?? '')) };
  const spend = iterationBudget();
  const refusePassword = (cause: unknown): never => {
    if (password !== undefined) {
      throw new PkiError('WRONG_PASSPHRASE', 'the password is wrong', { cause });
    }
    throw new PkiError('KEY_ENCRYPTED', 'the PKCS#12 file is protected by a password', {
      hint: `give it with ${option('passphrase')}${programOnly(', or in PKI_PASSPHRASE')}`,
    });
  };

  await pfx.parseInternalValues({ ...secret, checkIntegrity: false }, engine);
  if (pfx.macData) {
    spend(pfx.macData.iterations);
    await pfx.parseInternalValues({ ...secret }, engine).catch(refusePassword);
  }
  const bags: pkijs.SafeBag[] = [];
  for (const { contentType, content } of pfx.parsedValue!.authenticatedSafe!.safeContents) {
    if (contentType === pkijs.ContentInfo.DATA) {
      bags.push(...pkijs.SafeContents.fromBER((content as OctetString).getValue()).safeBags);
      continue;
    }
    const encrypted = new pkijs.EncryptedData({ schema: content });
    const scheme = encrypted.encryptedContentInfo.contentEncryptionAlgorithm;
    if (scheme.algorithmId !== PBES2) {
      throw new PkiError('UNSUPPORTED', 'the PKCS#12 file is encrypted with RC2 or 3DES', {
        hint: 'list its certificates with: openssl pkcs12 -legacy -nokeys -in FILE',
      });
    }
    spend(readIterationCount(scheme));
    const plain = await encrypted.decrypt(secret, engine).catch(refusePassword);
    bags.push(...pkijs.SafeContents.fromBER(plain).safeBags);
  }

  const found: Pkcs12 = { certificates: [], keys: [], names: bagNames(bags) };
  for (const { bagId, bagValue } of bags) {
    if (bagValue instanceof pkijs.CertBag) {
      const { valueHexView } = (bagValue.certValue as OctetString).valueBlock;
      found.certificates.push(parseCertificate(Buffer.from(valueHexView)));
    } else if (bagId === BAG.key || bagId === BAG.shroudedKey) {
      if (bagValue instanceof pkijs.PKCS8ShroudedKeyBag) {
        spend(readIterationCount(bagValue.encryptionAlgorithm));
      }
      found.keys.push(readPrivateKey(Buffer.from(bagValue.toSchema().toBER()), password ?? ''));
    }
  }
  return found;
}

function bagNames(bags: pkijs.SafeBag[]): string[] {
  const names = bags
    .flatMap(({ bagAttributes = [] }) => bagAttributes)
    .filter(({ type }) => type === FRIENDLY_NAME)
    .map(({ values }) => (values[0] as BmpString).getValue());
  return [...new Set(names)];
}

function readIterationCount({ algorithmId, algorithmParams }: pkijs.AlgorithmIdentifier): number {
  // Make a copy, since pkijs can read a structure only once.
  const der = (algorithmParams as Sequence).toBER();
  // The older schemes state a salt and a count, just as PBKDF2 does.
  if (algorithmId !== PBES2) return pkijs.PBKDF2Params.fromBER(der).iterationCount;
  const schema = pkijs.PBES2Params.fromBER(der).keyDerivationFunc.algorithmParams;
  return new pkijs.PBKDF2Params({ schema }).iterationCount;
}

function iterationBudget(): (iterations?: number) => void {
  let spent = 0;
  return (iterations = 1) => {
    // pkijs gives 0 for a count of four bytes or more.
    spent += iterations > 0 ? iterations : Infinity;
    if (spent <= MAX_ITERATIONS) return;
    const message = `the PKCS#12 file asks for over ${MAX_ITERATIONS} rounds of key derivation`;
    throw new PkiError('INPUT_TOO_LARGE', message);
  };
}
