import { statSync } from 'node:fs';
import { type Authorities, readAuthority } from '../cluster/authorities.ts';
import { type Cluster, findNode } from '../cluster/cluster.ts';
import {
  placeFiles,
  type WantedCredential,
  wantedCredentials,
} from '../cluster/wanted/credentials.ts';
import { wantedFiles } from '../cluster/wanted/files.ts';
import { nodeFile, splitNodeFile } from '../cluster/layout.ts';
import { staticTokens } from '../cluster/wanted/static-tokens.ts';
import { CredentialPlanner } from '../lifecycle/apply/credentials.ts';
import { ISSUERS } from '../profiles/schema.ts';
import { sameBytes } from '../support/bytes.ts';
import { PkiError } from '../support/errors.ts';
import { decodeText } from '../support/files.ts';
import { suggest } from '../support/wording.ts';
import { type Passphrase, unlockKey } from '../x509/key-files.ts';
import { isEncryptedKey, privateKeyPem } from '../x509/keys.ts';

export interface BundleFile {
  /** Relative to the node's /etc/kubernetes. */
  path: string;
  content: Buffer;
  mode: number;
}

const SECRET_FILE = /\.(key|conf|kubeconfig)$|\/(token\.csv|encryption\.yaml)$/;

/** The files that `apply` made for a node, with any encrypted key decrypted. */
export async function readBundle(
  cluster: Cluster,
  name: string,
  passphrase?: Passphrase,
): Promise<BundleFile[]> {
  const { draft, applied } = cluster;
  const node = findNode(cluster, name).name;
  const paths = applied.files.filter((path) => path.startsWith(nodeFile(node, ''))).sort();
  const missing = paths.find((path) => !draft.read(path));
  if (missing || paths.length === 0) {
    const cause = missing
      ? `${draft.shown(missing)}: no such file`
      : `${draft.dir}: no run of apply on record has made the files of ${node}`;
    throw new PkiError('FILE_NOT_FOUND', cause, { hint: `run: ${suggest('apply')}` });
  }
  const files: BundleFile[] = [];
  for (const path of paths) {
    let content = draft.read(path)!;
    if (path.endsWith('.key') && isEncryptedKey(decodeText(content))) {
      content = Buffer.from(privateKeyPem(await unlockKey(content, draft.shown(path), passphrase)));
    }
    files.push({
      path: splitNodeFile(path)!.file,
      content,
      // A copy of the folder may have lost its modes.
      mode: statSync(draft.shown(path)).mode & (SECRET_FILE.test(path) ? 0o700 : 0o777),
    });
  }
  return files;
}

/**
 * The files of a node's bundle that `apply` would write or delete. It plans for that node alone, so
 * the size of the cluster hardly counts, and leaves the result in the cluster's draft.
 */
export async function outdatedFiles(whole: Cluster, name: string, now: Date): Promise<string[]> {
  const { draft, applied } = whole;
  const node = findNode(whole, name);
  const isOwn = (path: string): boolean => path.startsWith(nodeFile(node.name, ''));
  const cluster = { ...whole, config: { ...whole.config, nodes: [node], users: [], servers: [] } };
  const authorities = keylessAuthorities(cluster);
  // Revoking applies at once, so it leaves nothing to find here.
  const planner = new CredentialPlanner(cluster, authorities, new Set(), now);
  const unwanted = new Set(applied.files.filter(isOwn));
  const outdated = new Set<string>();

  for (const wanted of wantedCredentials(cluster)) {
    const paths = wanted.places.flatMap(placeFiles).filter(isOwn);
    const isDue = paths.length > 0 && (await needsSigning(planner, wanted));
    for (const path of paths) {
      unwanted.delete(path);
      if (isDue) outdated.add(path);
    }
  }
  for (const { path, content } of wantedFiles(cluster, authorities, staticTokens(whole))) {
    if (!isOwn(path)) continue;
    unwanted.delete(path);
    if (!sameBytes(draft.content(path) ?? '', content)) outdated.add(path);
  }
  for (const { path } of draft.changes()) if (isOwn(path)) outdated.add(path);
  return [...outdated, ...unwanted].map((path) => splitNodeFile(path)!.file).sort();
}

const WOULD_SIGN = new Error('a certificate would be signed');

/** Finding out must cost no passphrase. */
function keylessAuthorities({ draft }: Cluster): Authorities {
  const signer = (): Promise<never> => Promise.reject(WOULD_SIGN);
  const entries = ISSUERS.map((issuer) => [issuer, { ...readAuthority(draft, issuer), signer }]);
  return Object.fromEntries(entries) as Authorities;
}

async function needsSigning(
  planner: CredentialPlanner,
  wanted: WantedCredential,
): Promise<boolean> {
  const asked = planner.requests.length;
  try {
    await planner.plan(wanted);
    return planner.requests.length > asked;
  } catch (error) {
    if (error === WOULD_SIGN) return true;
    throw error;
  }
}
