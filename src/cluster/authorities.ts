import { existsSync } from 'node:fs';
import { ISSUERS, type IssuerName } from '../profiles/schema.ts';
import { isEncrypted } from '../signers/key-file.ts';
import { loadKey, keyInFile, missingKeyError, type KeyLocation } from '../signers/load.ts';
import { isRecord, unique } from '../support/collections.ts';
import { at, PkiError } from '../support/errors.ts';
import { suggest } from '../support/wording.ts';
import { parseDocument } from '../yaml/read.ts';
import { type Certificate, certificatePem, readCertificates } from '../x509/certificate.ts';
import { chainAbove } from '../x509/chain.ts';
import { readPemBlocks } from '../x509/pem.ts';
import type { ChainedIssuer } from '../x509/sign.ts';
import { CLUSTER_FILE } from './directory.ts';
import type { Draft } from './draft.ts';
import { authorityFiles, SERVICE_ACCOUNT_KEY, SERVICE_ACCOUNT_PUBLIC_KEYS } from './layout.ts';
import { readNodeCopies, withGoodCopyHint } from './key-copies.ts';
import type { KeyFile } from '../signers/keyring.ts';
import { sameBytes } from '../support/bytes.ts';

/** One of the three CAs, as `ca/` has it. */
export interface Authority {
  /** The certificate of the CA that signs. */
  certificate: Certificate;
  /** The signer first; during a rotation, the other CA after it. */
  trusted: Certificate[];
  /** The outside CAs above those, up to their roots. */
  outsideCAs: Certificate[];
  /** PEM of `trusted` and `above`: what a client needs to verify a server. */
  serverTrust: string;
  /** What a server sends after its own certificate, so that a client can reach the root. */
  servedChain: Certificate[];
  /** Loads the key when first called. */
  signer(): Promise<ChainedIssuer>;
}

export type Authorities = Record<IssuerName, Authority>;

export function readAuthority(draft: Draft, issuer: IssuerName): Authority {
  const files = authorityFiles(issuer);
  const trusted = readDraftCertificates(draft, files.certificate);
  const [certificate] = trusted;
  if (!certificate)
    throw pendingAuthorityError(draft) ?? missingAuthorityError(draft, files.certificate);
  const chainFile = readDraftCertificates(draft, files.chain);
  const ownChain = chainAbove(certificate, chainFile);
  const outsideCAs = unique(trusted.flatMap((ca) => chainAbove(ca, chainFile)));

  const load = async (): Promise<ChainedIssuer> => {
    const owner = { publicKey: certificate.publicKey, path: draft.displayPath(files.certificate) };
    const key = await loadKey(draft.keyring, authorityKeyLocation(draft, issuer), owner).catch(
      (error) => {
        throw withGoodCopyHint(error, draft, files.key, [owner.publicKey]);
      },
    );
    return { certificate, above: ownChain, key };
  };
  let signer: Promise<ChainedIssuer> | undefined;
  return {
    certificate,
    trusted,
    outsideCAs,
    serverTrust: certificatePem(...trusted, ...outsideCAs),
    servedChain: [certificate, ...ownChain].slice(0, -1),
    signer: () => (signer ??= load()),
  };
}

/** None if the file is absent. */
export function readDraftCertificates(draft: Draft, path: string): Certificate[] {
  const bytes = draft.read(path);
  return bytes ? at(draft.displayPath(path), () => readCertificates(bytes)) : [];
}

/** The three CAs. Nothing missing is made anew. */
export function readAuthorities(draft: Draft): Authorities {
  const entries = ISSUERS.map((issuer) => [issuer, readAuthority(draft, issuer)]);
  return Object.fromEntries(entries) as Authorities;
}

/** An encrypted key is opened only if it would replace a node's copy, which may be the good one. */
function mustBeOpened(draft: Draft, path: string, file: KeyFile): boolean {
  if (!isEncrypted(file)) return true;
  const replaces = (copy: { path: string; content: Buffer }): boolean =>
    !draft.wasWritten(copy.path) && !sameBytes(copy.content, file.content);
  return !draft.wasWritten(path) && readNodeCopies(draft, path).some(replaces);
}

/** Checks the CAs' keys before they are copied to the nodes. */
export async function checkAuthorityKeys(draft: Draft, authorities: Authorities): Promise<void> {
  for (const issuer of ISSUERS) {
    const location = authorityKeyLocation(draft, issuer);
    if (location.state !== 'stored' || mustBeOpened(draft, authorityFiles(issuer).key, location))
      await authorities[issuer].signer();
  }
}

export async function checkServiceAccountPair(draft: Draft): Promise<void> {
  const [keyPath, publicPath] = [
    draft.displayPath(SERVICE_ACCOUNT_KEY),
    draft.displayPath(SERVICE_ACCOUNT_PUBLIC_KEYS),
  ];
  const [keyBytes, published] = [
    draft.read(SERVICE_ACCOUNT_KEY),
    draft.readText(SERVICE_ACCOUNT_PUBLIC_KEYS),
  ];
  if (published === undefined) throw missingAuthorityError(draft, SERVICE_ACCOUNT_PUBLIC_KEYS);
  const publicKeys = at(publicPath, () => readPemBlocks(published)).map(({ der }) => der);
  try {
    if (!keyBytes) throw missingKeyError('the service accounts', { place: keyPath });
    const file = { content: keyBytes, place: keyPath };
    if (!mustBeOpened(draft, SERVICE_ACCOUNT_KEY, file)) return;
    const { publicKey } = await draft.keyring.open(file, publicKeys[0]);
    if (!publicKeys.some((key) => key.equals(publicKey)))
      throw new PkiError('KEY_MISMATCH', `${keyPath}: its public key is not in ${publicPath}`);
  } catch (error) {
    throw withGoodCopyHint(error, draft, SERVICE_ACCOUNT_KEY, publicKeys);
  }
}

/** In a new folder, an absent CA is not lost if it has been asked for. */
function pendingAuthorityError(draft: Draft): PkiError | undefined {
  const requests = draft.displayPath('requests');
  if (!existsSync(requests) || existsSync(draft.displayPath('nodes'))) return undefined;
  return new PkiError('CA_MISSING', `${draft.dir}: still waits for its outside CA`, {
    hint: `have the files in ${requests} signed, then run: ${suggest('ca import', 'FILE...')}`,
  });
}

export function authorityKeyLocation(draft: Draft, issuer: IssuerName): KeyLocation {
  const { key } = authorityFiles(issuer);
  const content = draft.read(key);
  if (content || !hasExternalCA(draft)) return keyInFile(draft.displayPath(key), content);
  return {
    state: 'external',
    hint: `for a certificate, add its holder to cluster.yaml; ${suggest('apply')} then writes a request`,
  };
}

function hasExternalCA(draft: Draft): boolean {
  const { value } = parseDocument(draft.readText(CLUSTER_FILE) ?? '{}', CLUSTER_FILE);
  return isRecord(value) && value.externalCA === true;
}

function missingAuthorityError(draft: Draft, path: string): PkiError {
  return new PkiError('CA_MISSING', `${draft.displayPath(path)}: no such file`, {
    hint: `restore it from a backup or a control plane; for a new cluster, run: ${suggest('init')}`,
  });
}
