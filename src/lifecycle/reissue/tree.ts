import { dirname, relative } from 'node:path';
import { findIssuers } from '../../inventory/chains.ts';
import type {
  CertificateCopy,
  FoundCertificate,
  Inventory,
  InventoryFile,
} from '../../inventory/model.ts';
import { filesByName } from '../../inventory/pairing.ts';
import type { FoundRevocationList } from '../../inventory/revocation-lists.ts';
import { isSuperseded } from '../../inventory/roles.ts';
import type { Keyring } from '../../signers/keyring.ts';
import type { RecordEntry } from '../../store/record.ts';
import { memoized } from '../../support/memoized.ts';
import type { Progress } from '../../support/progress.ts';
import type { Certificate } from '../../x509/certificate.ts';
import { isAuthority } from '../../x509/chain.ts';
import { certificateKeyId } from './record-events.ts';
import type { Rotation } from '../rotate/state.ts';
import type { Draft } from '../../cluster/draft.ts';

/** A cluster's files, ours or another tool's, as a renewal or a rotation finds them. */
export interface Tree {
  inventory: Inventory;
  /** The pending change to these files. */
  draft: Draft;
  /** The PATH arguments, as the user typed them. */
  paths: readonly string[];
  stateDir: string;
  record: Map<string, RecordEntry>;
  rotations: Rotation[];
  /** None for a cluster folder, whose lists come from its record. */
  revocationLists: FoundRevocationList[];
  /** The cluster folder that the PATHs are, hold or lie in. All of it is in the inventory. */
  clusterDir: string | undefined;
  /** Whether the PATHs name the file, or something that they name refers to it. */
  isSelected(file: InventoryFile): boolean;
  /**
   * An extra kubeconfig and the files it names. Only this cluster's entries in them are updated.
   */
  refreshOnlyFiles: Set<InventoryFile>;
  /** An absolute path as messages show it. */
  displayPath(path: string): string;
  now: Date;
  keyring: Keyring;
  onProgress?: Progress;
}

export const isCA = ({ certificate }: FoundCertificate): boolean => isAuthority(certificate);

/**
 * Whether a copy is meant to be used: it is not in a superseded file or a
 * CertificateSigningRequest.
 */
export const isActiveCopy = ({
  file,
  container,
}: Pick<CertificateCopy, 'file' | 'container'>): boolean =>
  container.embedded
    ? container.embedded.owner !== 'CertificateSigningRequest'
    : !isSuperseded(file);

/**
 * A path as the record and the rotation state store it: relative to the folder that holds `.pki`.
 */
export function recordedPath({ stateDir }: Tree, path: string): string {
  const root = `${dirname(stateDir)}/`;
  return path.startsWith(root) ? path.slice(root.length) : relative(root, path);
}

/** The certificates of the CA with this key, the longest-lived first. */
export function authoritiesWithKey({ inventory }: Tree, keyId: string): FoundCertificate[] {
  return listCAs(inventory).filter(({ certificate }) => certificateKeyId(certificate) === keyId);
}

/**
 * The certificates of the CA that signed a leaf, the longest-lived first. A cluster folder's record
 * lists each certificate's hash and issuer, so those signatures need no second check.
 */
export function findSigningCAs(tree: Tree, leaf: Certificate): FoundCertificate[] {
  const issued = tree.clusterDir && tree.record.get(leaf.sha256)?.certificate;
  const cas = issued
    ? authoritiesWithKey(tree, issued.issuerKeyId)
    : findIssuers(tree.inventory, leaf);
  return cas.filter(
    ({ certificate }) =>
      certificate.subject.der.equals(leaf.issuer.der) &&
      !certificate.publicKey.equals(leaf.publicKey),
  );
}

export const listCAs = memoized(({ certificates }: Inventory) =>
  certificates.filter(isCA).sort((a, b) => +b.certificate.notAfter - +a.certificate.notAfter),
);

export const fileAt = ({ inventory }: Tree, path: string): InventoryFile | undefined =>
  filesByName(inventory).get(path);
