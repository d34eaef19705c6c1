import type { Cluster } from '../../cluster/cluster.ts';
import { nodesWithRole } from '../../cluster/config/config.ts';
import { componentFlags } from '../../cluster/wanted/flags.ts';
import { findIssuer } from '../../inventory/chains.ts';
import { type FoundCertificate, inScope, type Inventory, mainCopy } from '../../inventory/model.ts';
import { isSuperseded } from '../../inventory/roles.ts';
import { unique } from '../../support/collections.ts';
import { abridge } from '../../support/text.ts';
import { findApiServers } from './settings.ts';
import type { ApplyPlan } from '../apply/plan.ts';

// Notes that the operator must read before installing files from the new folder.

/** What the API server of an adopted cluster may rely on, and `pki flags` may not print. */
const ESSENTIAL_FLAGS =
  /^(encryption-provider-config|oidc-.+|token-auth-file|authorization-(config|policy-file|webhook-config-file)|authentication-(config|token-webhook-config-file)|admission-control-config-file|tls-sni-cert-key|service-account-signing-endpoint)$/;

export function flagNotes(cluster: Cluster, inventory: Inventory): string[] {
  const existingFlags = unique(
    findApiServers(inventory).flatMap(({ places }) => [...places.keys()]),
  );
  const { serviceCIDR, serviceAccount } = cluster.config;
  if (existingFlags.length === 0) {
    return [
      `the API server's flags are not among the files: check that it runs with serviceCIDR ${serviceCIDR.join()} and serviceAccount.issuer ${serviceAccount.issuer}, or correct cluster.yaml`,
    ];
  }
  const [controlPlane] = nodesWithRole(cluster.config, 'control-plane');
  const wantedFlags = controlPlane ? componentFlags(cluster, controlPlane, 'kube-apiserver') : {};
  const isCarried = (flag: string): boolean =>
    ['encryption-provider-config', 'token-auth-file'].includes(flag) && !!wantedFlags[flag];
  const lost = existingFlags.filter((flag) => ESSENTIAL_FLAGS.test(flag) && !isCarried(flag));
  const unknown = unique(
    findApiServers(inventory).flatMap(({ unread, unknownFlags }) => [
      ...unread,
      ...Array.from(unknownFlags, (flag) => `--${flag}`),
    ]),
  );
  return [
    unknown.length > 0 &&
      `some of the API server's settings could not be read (${abridge(unknown)}): compare its flags with cluster.yaml`,
    lost.length > 0 &&
      `pki flags does not carry over the API server's ${lost.map((flag) => `--${flag}`).join(', ')}: keep them, or describe them in cluster.yaml`,
    !existingFlags.includes('kubelet-certificate-authority') &&
      'pki flags makes the API server verify kubelets: give each its pki/kubelet.crt first, or kubectl logs and exec fail',
  ].filter((note) => note !== false);
}

/**
 * Notes on the leaves that were not copied. `matched` are those that correspond to a credential of
 * cluster.yaml.
 */
export function notAdoptedNotes(
  inventory: Inventory,
  matched: Set<FoundCertificate>,
  { issued }: ApplyPlan,
): string[] {
  const adopted = new Set(issued.map(({ sha256 }) => sha256));
  const notAdopted = inventory.certificates.filter((found) => {
    const [{ certificate }, { file }] = [found, mainCopy(found)];
    const isCurrent = !certificate.isCA && inScope(file) && !isSuperseded(file);
    return isCurrent && !adopted.has(certificate.sha256) && findIssuer(inventory, certificate);
  });
  const listPaths = (isMatched: boolean): string =>
    abridge(
      unique(
        notAdopted
          .filter((found) => matched.has(found) === isMatched)
          .map((found) => mainCopy(found).file.path),
      ),
    );
  const [replaced, others] = [listPaths(true), listPaths(false)];
  return [
    replaced &&
      `the folder has new certificates in place of these, whose keys are absent or whose names no one profile fits: ${replaced}`,
    others && `not taken over; renew and rotate them by their paths: ${others}`,
  ].filter(Boolean);
}
