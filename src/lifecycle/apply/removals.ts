import { existsSync, readdirSync } from 'node:fs';
import type { Cluster } from '../../cluster/cluster.ts';
import type { CredentialDestination } from '../../cluster/wanted/credentials.ts';
import { holdsIrreplaceableKey, splitNodeFile } from '../../cluster/layout.ts';
import { unique } from '../../support/collections.ts';
import { abridge } from '../../support/text.ts';
import { suggest } from '../../support/wording.ts';
import { summarizeCertificate } from '../../x509/certificate.ts';
import type { RetiredCredential } from './credentials.ts';
import { readExistingCredential } from './destinations.ts';
import { endedEvent } from '../reissue/record-events.ts';

/**
 * Deletes the files that the last `apply` wrote and this one does not want. Reports the credentials
 * in them that stay valid.
 */
export function planRemovals(
  cluster: Cluster,
  wanted: Set<string>,
  inUse: Set<string>,
): { retired: RetiredCredential[]; notes: string[] } {
  const { draft, applied } = cluster;
  const unwanted = applied.files.filter((path) => !wanted.has(path) && draft.read(path));
  const retired = new Map<string, RetiredCredential>();
  for (const path of unwanted) {
    const destination = destinationForPath(path);
    const certificate = destination && readExistingCredential(cluster, destination).parsed;
    if (!certificate || certificate.isCA || retired.has(certificate.sha256)) continue;
    retired.set(certificate.sha256, { ...summarizeCertificate(certificate), path });
    // The other nodes go on using the one kube-proxy certificate.
    if (!inUse.has(certificate.sha256)) draft.events.push(endedEvent('removed', certificate));
  }
  for (const path of unwanted) draft.write(path, null, 'no longer in cluster.yaml');

  const nodesThatHeld = (matches: (path: string) => boolean): string =>
    abridge(unique(unwanted.filter(matches).flatMap((path) => splitNodeFile(path)?.node ?? [])));
  const [keyHolders, tokenHolders] = [
    nodesThatHeld(holdsIrreplaceableKey),
    nodesThatHeld(holdsToken),
  ];
  const notes = [
    keyHolders &&
      `${keyHolders} held signing keys: wipe them there, or run ${suggest('rotate ca start')} and ${suggest('rotate sa start')}`,
    tokenHolders &&
      `${tokenHolders} held the bootstrap token, which never expires (to replace it: ${suggest('token static rotate', 'USER')}); a certificate that a kubelet got with it works, and renews itself, until the CA is rotated`,
  ];
  return {
    retired: [...retired.values()],
    notes: [...notes, unlistedNodesNote(cluster)].filter(Boolean),
  };
}

/** Without `.pki`, nothing shows that an unlisted node's files are ours to delete. */
function unlistedNodesNote({ draft, applied, config }: Cluster): string {
  if (applied.name || !existsSync(draft.displayPath('nodes'))) return '';
  const listed = new Set(config.nodes.map(({ name }) => name));
  const folders = readdirSync(draft.displayPath('nodes'))
    .filter((name) => !listed.has(name) && !name.startsWith('.'))
    .map((name) => draft.displayPath(`nodes/${name}`));
  return folders.length > 0
    ? `not in cluster.yaml, and left alone, though their certificates still work: ${abridge(folders)}`
    : '';
}

const holdsToken = (path: string): boolean => /\/(bootstrap-kubelet\.conf|token\.csv)$/.test(path);

function destinationForPath(path: string): CredentialDestination | undefined {
  if (path.endsWith('.conf')) return { kind: 'kubeconfig', path, userName: '' };
  return path.endsWith('.crt') ? { kind: 'pair', stem: path.slice(0, -'.crt'.length) } : undefined;
}
