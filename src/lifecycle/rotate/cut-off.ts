import { dirname, resolve } from 'node:path';
import type { FoundCertificate } from '../../inventory/model.ts';
import { isSelfRotating, roleByIdentity } from '../../inventory/roles.ts';
import { summarizeCertificate } from '../../x509/certificate.ts';
import { formatName, kubernetesUser } from '../../x509/name.ts';
import { certificateKeyId } from '../reissue/record-events.ts';
import type { Reissue } from '../reissue/reissue.ts';
import { isSignedByAny } from '../reissue/select.ts';
import { reasonNotToRenew, openTreeCluster } from '../reissue/recorded-facts.ts';
import { isActiveCopy, recordedPath, type Tree } from '../reissue/tree.ts';
import { signingAndStandbyKeys, type Rotation } from './state.ts';
import { servesAs } from '../../kubernetes/trust-domains.ts';

/** A certificate that stops working when the CA that signed it is dropped. */
export interface CutOff {
  /** How we know of it: from the files, from the record, or because a kubelet must have one. */
  source: 'file' | 'record' | 'kubelet';
  /** The file; for a kubelet whose certificate is not here, its node. */
  path: string;
  subject: string;
  notAfter?: string;
}

/**
 * The certificates that stop working if the standby CAs are dropped. `rejoined` lists the nodes
 * that the user says have joined again.
 */
export function findCutOff(reissue: Reissue, rotation: Rotation, rejoined: string[]): CutOff[] {
  const { tree } = reissue;
  const dropped = new Set(
    rotation.keys.map((key) => signingAndStandbyKeys(key, rotation.stage).standby),
  );
  const live = tree.inventory.certificates.filter(({ copies }) => copies.some(isActiveCopy));
  const signedByDropped = new Set(live.filter((found) => isSignedByAny(tree, found, dropped)));
  const inFiles = [...signedByDropped]
    .filter((found) => found.certificate.notAfter > tree.now && !reasonNotToRenew(tree, found))
    .filter(({ copies }) => copies.some(({ file }) => reissue.mayWrite(file)))
    .map((found): CutOff => {
      const { subject, notAfter } = summarizeCertificate(found.certificate);
      const source = found.copies.some(({ file }) => isSelfRotating(file)) ? 'kubelet' : 'file';
      return { source, path: reissue.displayLocation(found), subject, notAfter };
    });
  const moved = live.filter(
    (found) => !signedByDropped.has(found) && !dropped.has(certificateKeyId(found.certificate)),
  );
  return [
    ...inFiles,
    ...cutOffInRecord(reissue, dropped, moved),
    ...cutOffKubelets(tree, rotation, moved, rejoined),
  ];
}

function cutOffInRecord(
  { tree, mayWrite }: Reissue,
  dropped: Set<string>,
  moved: FoundCertificate[],
): CutOff[] {
  const current = [...tree.record.values()].flatMap(({ state, certificate }) =>
    state === 'current' && certificate && !certificate.isCA ? certificate : [],
  );
  const atRisk = current.filter(
    ({ issuerKeyId, notAfter }) => dropped.has(issuerKeyId) && new Date(notAfter) > tree.now,
  );
  if (atRisk.length === 0) return [];
  // A certificate that `issue` or another program has overwritten also counts as replaced.
  const replaced = new Set([
    ...current
      .filter(({ issuerKeyId }) => !dropped.has(issuerKeyId))
      .map(({ path, subject }) => `${path}\n${subject}`),
    ...moved.flatMap(({ certificate, copies }) =>
      copies.map(
        ({ file }) => `${recordedPath(tree, file.names[0]!)}\n${formatName(certificate.subject)}`,
      ),
    ),
  ]);
  const listed = new Set(
    tree.inventory.certificates
      .filter(({ copies }) => copies.some((copy) => isActiveCopy(copy) && mayWrite(copy.file)))
      .map(({ certificate }) => certificate.sha256),
  );
  return atRisk
    .filter(
      ({ sha256, path, subject }) =>
        !listed.has(sha256) && !(path && replaced.has(`${path}\n${subject}`)),
    )
    .map(({ path, serial, subject, notAfter }) => ({
      source: 'record',
      path:
        path === undefined
          ? `serial ${serial}`
          : tree.displayPath(resolve(dirname(tree.stateDir), path)),
      subject,
      notAfter,
    }));
}

/** The nodes of a cluster folder whose kubelets get their certificates from the cluster. */
export const tokenJoinedNodes = (tree: Tree): string[] =>
  (openTreeCluster(tree)?.config.nodes ?? [])
    .filter(({ join }) => join === 'token')
    .map(({ name }) => name);

function cutOffKubelets(
  tree: Tree,
  { stage, keys }: Rotation,
  moved: FoundCertificate[],
  rejoined: string[],
): CutOff[] {
  const cluster = keys.find(({ authorities }) => servesAs(authorities, 'cluster-client'));
  if (stage === 'started' || !cluster || rejoined.includes('all')) return [];
  const kept = new Set([signingAndStandbyKeys(cluster, stage).signing]);
  const movedKubelets = moved
    .filter(
      (found) =>
        roleByIdentity(found.certificate) === 'kubelet-client' && isSignedByAny(tree, found, kept),
    )
    .map(({ certificate }) => kubernetesUser(certificate.subject));
  const safe = new Set([
    ...movedKubelets,
    ...rejoined.map((node) => `system:node:${node.toLowerCase()}`),
  ]);
  return tokenJoinedNodes(tree)
    .filter((node) => !safe.has(`system:node:${node}`))
    .map((node) => ({ source: 'kubelet', path: node, subject: `CN=system:node:${node}` }));
}
