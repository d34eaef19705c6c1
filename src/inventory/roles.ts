import { basename } from 'node:path';
import { unique } from '../support/collections.ts';
import { memoized } from '../support/memoized.ts';
import { allowsUsage, type Certificate } from '../x509/certificate.ts';
import { groupsOf, userOf } from '../x509/name.ts';
import {
  type CertificateCopy,
  type ClusterNode,
  flagOf,
  type FoundCertificate,
  type InventoryFile,
  type Use,
} from './model.ts';
import type { Authority, Role } from '../kubernetes/settings.ts';

const ROLES_BY_USER = new Map<string | undefined, Role>([
  ['kube-apiserver-etcd-client', 'apiserver-etcd-client'],
  ['kube-apiserver-kubelet-client', 'apiserver-kubelet-client'],
  ['kube-etcd-healthcheck-client', 'etcd-healthcheck-client'],
  ['front-proxy-client', 'front-proxy-client'],
  ['aggregator', 'front-proxy-client'],
  ['system:auth-proxy', 'front-proxy-client'],
  ['kube-apiserver-proxy-client', 'front-proxy-client'],
  ['system:kube-controller-manager', 'controller-manager'],
  ['system:kube-scheduler', 'scheduler'],
  ['system:kube-proxy', 'kube-proxy'],
  ['kubernetes-admin', 'admin'],
]);

/** What uses a certificate. Those after the first in a holder count only where it is trusted. */
export const usesOf = memoized(({ copies }: FoundCertificate): Use[] =>
  copies.flatMap((copy) =>
    copy === copy.holder.certificates[0]
      ? copy.holder.uses
      : copy.holder.uses.filter(({ purpose }) => purpose === 'trust'),
  ),
);

/** The parts that a CA plays: several if it is shared, none if it is not the cluster's own. */
export const authoritiesOf = memoized((found: FoundCertificate): Authority[] => {
  if (!found.certificate.isCA && found.certificate.version > 1) return [];
  const uses = usesOf(found).filter(({ purpose }) => purpose === 'trust' || purpose === 'signer');
  const declared = uses.flatMap(({ authority }) => authority ?? []);
  const named = found.copies.flatMap(({ file, holder }) =>
    holder.embedded ? [] : (authorityByName(file.names[0]!) ?? []),
  );
  // A file's name counts only where no flag says otherwise.
  const authorities = unique(declared.length > 0 ? declared : named).sort();
  if (authorities.length > 0) return authorities;
  const user = userOf(found.certificate.subject) ?? '';
  if (/etcd/i.test(user)) return ['etcd'];
  if (/front.?proxy|proxyClientCA|request.?header/i.test(user)) return ['front-proxy'];
  const leadsKubeconfig = uses.some(
    ({ entry, holder }) => entry && holder?.certificates[0]?.found === found,
  );
  return leadsKubeconfig || /^(kubernetes(-ca)?|minikubeCA)$/i.test(user) ? ['cluster'] : [];
});

function authorityByName(path: string): Authority | undefined {
  if (/\/etcd(\/(ssl\/|pki\/)?|[-_])ca\.\w+$/.test(path)) return 'etcd';
  if (/\/(front-proxy|proxy-client|aggregator)-ca\.\w+$/.test(path)) return 'front-proxy';
  return /\/ca(-signer)?\.(crt|pem)$/.test(path) ? 'cluster' : undefined;
}

/** What a leaf is for: by the flags that name it, else by who it says it is. None for a CA. */
export const rolesOf = memoized((found: FoundCertificate): Role[] => {
  if (found.certificate.isCA) return [];
  const declared = unique(usesOf(found).flatMap(({ role }) => role ?? []));
  return declared.length > 0 ? declared : [roleByIdentity(found.certificate)];
});

export function roleByIdentity(certificate: Certificate): Role {
  const user = userOf(certificate.subject);
  const groups = groupsOf(certificate.subject);
  const serves =
    allowsUsage(certificate, 'server auth') &&
    (certificate.sans.length > 0 || !allowsUsage(certificate, 'client auth'));
  if (serves && certificate.sans.some(({ value }) => /^kubernetes\.default(\.svc|$)/.test(value)))
    return 'apiserver';
  if (user?.startsWith('system:node:'))
    return allowsUsage(certificate, 'client auth') ? 'kubelet-client' : 'kubelet-server';
  const known = ROLES_BY_USER.get(user);
  if (known) return known;
  if (groups.includes('system:masters')) return 'super-admin';
  return groups.includes('kubeadm:cluster-admins') ? 'admin' : serves ? 'server' : 'user';
}

/** The name that Kubernetes knows a node by, where its files tell. */
export function hostnameOf(node: ClusterNode): string | undefined {
  if (node.clusterDir) return node.name;
  const uses = node.components.flatMap((component) => component.uses);
  const userIn = (wanted: Role): string | undefined => {
    const copy = uses.find(({ role, holder }) => role === wanted && holder)?.holder!
      .certificates[0];
    return copy && userOf(copy.certificate.subject);
  };
  return userIn('kubelet-client')?.match(/^system:node:(.+)/)?.[1] ?? userIn('etcd-peer');
}

/** Whether the kubelet replaces this file by itself, as far as its settings are known. */
export function isSelfRotating({ names, realPath, node }: InventoryFile): boolean {
  const kind = names
    .map((name) => /\/kubelet-(client|server)-current\.pem$/.exec(name)?.[1])
    .find(Boolean);
  // Rotation fails unless the name is a link.
  if (!kind || realPath.endsWith('-current.pem')) return false;
  const kubelet = node?.components.find(({ name, source }) => name === 'kubelet' && source);
  const setting =
    kubelet &&
    flagOf(kubelet, kind === 'client' ? 'rotate-certificates' : 'rotate-server-certificates');
  // Without the kubelet's configuration file, only a flag that says so turns it off.
  return setting ? setting === 'true' : !kubelet?.config;
}

/** One of the dated files that a kubelet leaves behind when it rotates, and never reads again. */
export function isSuperseded({ names, uses }: InventoryFile): boolean {
  return (
    uses.length === 0 &&
    names.every((name) => /^kubelet-(client|server)-\d{4}(-\d\d){5}\.pem$/.test(basename(name)))
  );
}

/** The serving certificate that a kubelet makes when it is given none, or its throwaway CA. */
export function isKubeletsOwn({ file, certificate }: CertificateCopy): boolean {
  return basename(file.path) === 'kubelet.crt' && /@\d+$/.test(userOf(certificate.subject) ?? '');
}
