import { existsSync } from 'node:fs';
import { ISSUERS, type IssuerName } from '../profiles/schema.ts';
import { isRecord, unique } from '../support/collections.ts';
import { at, PkiError } from '../support/errors.ts';
import { decodeText } from '../support/files.ts';
import { suggest } from '../support/wording.ts';
import { parseDocument } from '../yaml/read.ts';
import { type Certificate, certificatePem, readCertificates } from '../x509/certificate.ts';
import { chainAbove } from '../x509/chain.ts';
import { checkKey, missingKey, type Passphrase, unlockKey } from '../x509/key-files.ts';
import { isEncryptedKey } from '../x509/keys.ts';
import { readPemBlocks } from '../x509/pem.ts';
import type { Issuer } from '../x509/sign.ts';
import { CLUSTER_FILE } from './directory.ts';
import type { Draft } from './draft.ts';
import { authorityFiles, SERVICE_ACCOUNT_KEY, SERVICE_ACCOUNT_PUBLIC_KEYS } from './layout.ts';

/** One of the three CAs, as `ca/` has it. */
export interface Authority {
  /** The one that signs. */
  certificate: Certificate;
  /** The signer first; during a rotation, the other CA after it. */
  trusted: Certificate[];
  /** The outside CAs above those, up to their roots. */
  above: Certificate[];
  /** PEM of `trusted` and `above`: what a client needs to verify a server. */
  serverTrust: string;
  /** What a server sends after its own certificate, so that a client can reach the root. */
  servedChain: Certificate[];
  /** Loads the key when first called. */
  signer(): Promise<Issuer>;
}

export type Authorities = Record<IssuerName, Authority>;

export function readAuthority(
  draft: Draft,
  issuer: IssuerName,
  passphrase?: Passphrase,
): Authority {
  const files = authorityFiles(issuer);
  const trusted = certificatesIn(draft, files.certificate);
  const [certificate] = trusted;
  if (!certificate) throw awaitedAuthority(draft) ?? missingAuthority(draft, files.certificate);
  const outside = certificatesIn(draft, files.chain);
  const ownChain = chainAbove(certificate, outside);
  const above = unique(trusted.flatMap((own) => chainAbove(own, outside)));

  const load = async (): Promise<Issuer> => {
    const [path, owner] = [draft.shown(files.key), draft.shown(files.certificate)];
    const bytes = draft.read(files.key);
    if (!bytes) throw keptOutside(draft, owner) ?? missingKey(path, owner);
    const key = await unlockKey(bytes, path, passphrase);
    return {
      certificate,
      above: ownChain,
      key: checkKey(key, path, { publicKey: certificate.publicKey, path: owner }),
    };
  };
  let signer: Promise<Issuer> | undefined;
  return {
    certificate,
    trusted,
    above,
    serverTrust: certificatePem(...trusted, ...above),
    servedChain: [certificate, ...ownChain].slice(0, -1),
    signer: () => (signer ??= load()),
  };
}

/** None if the file is absent. */
export function certificatesIn(draft: Draft, path: string): Certificate[] {
  const bytes = draft.read(path);
  return bytes ? at(draft.shown(path), () => readCertificates(bytes)) : [];
}

/** The three CAs, checked as far as they can be without a passphrase. Nothing missing is made anew. */
export async function readAuthorities(
  draft: Draft,
  options: { externalCA: boolean; passphrase?: Passphrase },
): Promise<Authorities> {
  const authorities = {} as Authorities;
  for (const issuer of ISSUERS) {
    authorities[issuer] = readAuthority(draft, issuer, options.passphrase);
    const isLocked = isEncryptedKey(draft.readText(authorityFiles(issuer).key) ?? '');
    if (!options.externalCA && !isLocked) await authorities[issuer].signer();
  }
  return authorities;
}

export async function checkServiceAccountPair(draft: Draft): Promise<void> {
  const [keyPath, publicPath] = [
    draft.shown(SERVICE_ACCOUNT_KEY),
    draft.shown(SERVICE_ACCOUNT_PUBLIC_KEYS),
  ];
  const [keyBytes, published] = [
    draft.read(SERVICE_ACCOUNT_KEY),
    draft.readText(SERVICE_ACCOUNT_PUBLIC_KEYS),
  ];
  if (!keyBytes) throw missingKey(keyPath, 'the service accounts');
  if (published === undefined) throw missingAuthority(draft, SERVICE_ACCOUNT_PUBLIC_KEYS);
  if (isEncryptedKey(decodeText(keyBytes))) return;
  const { publicKey } = await unlockKey(keyBytes, keyPath);
  if (!at(publicPath, () => readPemBlocks(published)).some(({ der }) => der.equals(publicKey))) {
    throw new PkiError('KEY_MISMATCH', `${keyPath}: its public key is not in ${publicPath}`);
  }
}

/** In a new folder, an absent CA is not lost if it has been asked for. */
function awaitedAuthority(draft: Draft): PkiError | undefined {
  const requests = draft.shown('requests');
  if (!existsSync(requests) || existsSync(draft.shown('nodes'))) return undefined;
  return new PkiError('CA_MISSING', `${draft.dir}: still waits for its outside CA`, {
    hint: `have the files in ${requests} signed, then run: ${suggest('ca import', 'FILE...')}`,
  });
}

function keptOutside(draft: Draft, ca: string): PkiError | undefined {
  const { value } = parseDocument(draft.readText(CLUSTER_FILE) ?? '{}', CLUSTER_FILE);
  if (!isRecord(value) || value.externalCA !== true) return undefined;
  return new PkiError('KEY_MISSING', `${ca}: with externalCA: true, only its keeper can sign`, {
    hint: `for a certificate, add its holder to cluster.yaml; ${suggest('apply')} then writes a request`,
  });
}

function missingAuthority(draft: Draft, path: string): PkiError {
  return new PkiError('CA_MISSING', `${draft.shown(path)}: no such file`, {
    hint: `restore it from a backup or a control plane; for a new cluster, run: ${suggest('init')}`,
  });
}
