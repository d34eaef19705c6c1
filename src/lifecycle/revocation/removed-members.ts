import { existsSync } from 'node:fs';
import type { Authorities } from '../../cluster/authorities.ts';
import type { Cluster } from '../../cluster/cluster.ts';
import { authorityFiles, nodeFile, splitNodeFile } from '../../cluster/layout.ts';
import { NODE_CREDENTIALS } from '../../kubernetes/credentials.ts';
import type { RolloutAction } from '../../rollout/model.ts';
import { listFolder } from '../../store/layout.ts';
import { unique } from '../../support/collections.ts';
import { abridge } from '../../support/text.ts';
import { suggest } from '../../support/wording.ts';
import { readExistingCredential } from '../apply/destinations.ts';
import {
  describeForRecord,
  recordedLeaves,
  type RevokedCertificate,
  revokeKeys,
} from './revoke-keys.ts';

const ETCD_CREDENTIALS = Object.values(NODE_CREDENTIALS).filter(({ domain }) =>
  domain.startsWith('etcd-'),
);

/** What follows when nodes lose their access to etcd. */
export interface EtcdDepartures {
  revoked: RevokedCertificate[];
  /** To be done before any member gets the new list. */
  actions: RolloutAction[];
  notes: string[];
}

/**
 * Revokes every key that opened etcd to a node which has left cluster.yaml, or has lost the role
 * that needed it. Earlier keys count too, since the machine may still have them.
 */
export function revokeRemovedEtcdAccess(
  cluster: Cluster,
  authorities: Authorities,
): EtcdDepartures {
  const { draft } = cluster;
  const paths = findUnwantedEtcdCertificates(cluster);
  if (paths.size === 0) return { revoked: [], actions: [], notes: [] };
  const inFiles = [...paths].flatMap((path) => {
    const stem = path.slice(0, -'.crt'.length);
    return readExistingCredential(cluster, { kind: 'pair', stem }).parsed ?? [];
  });
  const revoked = revokeKeys(draft, authorities, [
    ...inFiles.filter(({ isCA }) => !isCA).map((leaf) => describeForRecord(leaf, authorities)),
    ...recordedLeaves(draft).filter(({ path }) => path && paths.has(path)),
  ]);
  const nodes = (files: string[]): string[] =>
    unique(files.map((path) => splitNodeFile(path)!.node));
  const members = nodes([...paths].filter((path) => path.endsWith('/etcd/peer.crt')));
  return {
    revoked,
    actions: members.map((member) => ({
      action: 'manual',
      code: 'remove-etcd-member',
      text: `Take ${member} out of etcd (etcdctl member remove): its peers will refuse it, but count it for their quorum until then`,
    })),
    notes: revoked.length > 0 ? [departureNote(cluster, nodes([...paths]), revoked)] : [],
  };
}

function findUnwantedEtcdCertificates({ applied, config, draft }: Cluster): Set<string> {
  const wanted = new Set(
    config.nodes.flatMap(({ name, roles }) =>
      ETCD_CREDENTIALS.filter(({ heldBy }) => roles.includes(heldBy)).map(({ file }) =>
        nodeFile(name, `${file}.crt`),
      ),
    ),
  );
  const files = new Set<string | undefined>(ETCD_CREDENTIALS.map(({ file }) => `${file}.crt`));
  // Without `.pki`, the bundles that are left show who had access.
  const inBundles = (): string[] =>
    listFolder(draft.displayPath('nodes'))
      .filter((name) => !name.startsWith('.'))
      .flatMap((name) => ETCD_CREDENTIALS.map(({ file }) => nodeFile(name, `${file}.crt`)))
      .filter((path) => existsSync(draft.displayPath(path)));
  const earlier = applied.name ? applied.files : inBundles();
  return new Set(
    earlier.filter((path) => files.has(splitNodeFile(path)?.file) && !wanted.has(path)),
  );
}

function departureNote(
  { config, draft }: Cluster,
  nodes: string[],
  revoked: RevokedCertificate[],
): string {
  if (!config.externalCA)
    return `the keys that let ${abridge(nodes)} into etcd are revoked, which cannot be undone`;
  const serials = revoked.map(({ serial }) => `serial ${serial}`).join(', ');
  const list = draft.displayPath(authorityFiles('etcd').crl);
  return `${abridge(nodes)} can get into etcd until the outside CA revokes ${serials}; then put its list, in DER, at ${list} and run: ${suggest('apply')}`;
}
