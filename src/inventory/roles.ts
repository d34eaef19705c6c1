import { basename } from 'node:path';
import { unique } from '../support/collections.ts';
import { memoized } from '../support/memoized.ts';
import { allowsUsage, type Certificate } from '../x509/certificate.ts';
import { mayBeCA } from '../x509/chain.ts';
import { kubernetesGroups, kubernetesUser } from '../x509/name.ts';
import type {
  CertificateCopy,
  ClusterNode,
  FoundCertificate,
  InventoryFile,
  Use,
} from './model.ts';
import { kubeletSetting } from './components/settings.ts';
import { DISTRIBUTIONS } from '../distributions/distributions.ts';
import { type CredentialRole, roleByUserName } from '../kubernetes/credentials.ts';
import {
  AUTHORITY_NAMES,
  type AuthorityName,
  authorityNames,
} from '../kubernetes/trust-domains.ts';

/** The uses of a certificate. One that is not first in its container can only be used for trust. */
export const certificateUses = memoized(({ copies }: FoundCertificate): Use[] =>
  copies.flatMap((copy) =>
    copy === copy.container.certificates[0]
      ? copy.container.uses
      : copy.container.uses.filter(({ purpose }) => purpose === 'trust'),
  ),
);

/** What a CA is to the cluster: several names if it is shared, none if it is not the cluster's own. */
export const findAuthorityNames = memoized((found: FoundCertificate): AuthorityName[] => {
  if (!mayBeCA(found.certificate)) return [];
  if (found.domains) return authorityNames(found.domains);

  // No flag says what it is for, so the names of its files and its own name must tell.
  const byFile = found.copies.flatMap(({ file, container }) =>
    container.embedded ? [] : (authorityByPath(file.names[0]!) ?? []),
  );
  if (byFile.length > 0) return unique(byFile).sort();
  const bySubject = authorityBySubject(kubernetesUser(found.certificate.subject) ?? '');
  if (bySubject) return [bySubject];
  const isFirstKubeconfigCA = certificateUses(found).some(
    ({ purpose, entry, container }) =>
      purpose === 'trust' && entry && container?.certificates[0]?.found === found,
  );
  return isFirstKubeconfigCA ? ['cluster'] : [];
});

function authorityBySubject(commonName: string): AuthorityName | undefined {
  const known = AUTHORITY_NAMES.find((name) =>
    DISTRIBUTIONS.some(({ authoritySubjects }) => authoritySubjects?.[name]?.test(commonName)),
  );
  if (known) return known;
  if (/etcd/i.test(commonName)) return 'etcd';
  return /front.?proxy|request.?header/i.test(commonName) ? 'front-proxy' : undefined;
}

function authorityByPath(path: string): AuthorityName | undefined {
  if (/\/etcd(\/(ssl\/|pki\/)?|[-_])ca\.\w+$/.test(path)) return 'etcd';
  if (/\/(front-proxy|proxy-client|aggregator)-ca\.\w+$/.test(path)) return 'front-proxy';
  return /\/ca(-signer)?\.(crt|pem)$/.test(path) ? 'cluster' : undefined;
}

/** A leaf's roles, from the flags that name it or else from its subject. A CA has none. */
export const certificateRoles = memoized((found: FoundCertificate): CredentialRole[] => {
  if (found.certificate.isCA) return [];
  const declared = unique(certificateUses(found).flatMap(({ role }) => role ?? []));
  return declared.length > 0 ? declared : [roleByIdentity(found.certificate)];
});

export function roleByIdentity(certificate: Certificate): CredentialRole {
  const user = kubernetesUser(certificate.subject);
  const groups = kubernetesGroups(certificate.subject);
  const serves =
    allowsUsage(certificate, 'server auth') &&
    (certificate.sans.length > 0 || !allowsUsage(certificate, 'client auth'));
  if (serves && certificate.sans.some(({ value }) => /^kubernetes\.default(\.svc|$)/.test(value)))
    return 'apiserver';
  if (user?.startsWith('system:node:'))
    return allowsUsage(certificate, 'client auth') ? 'kubelet-client' : 'kubelet-server';
  const known = roleByUserName(user ?? '');
  if (known) return known;
  if (groups.includes('system:masters')) return 'super-admin';
  return groups.includes('kubeadm:cluster-admins') ? 'admin' : serves ? 'server' : 'user';
}

/** The name that Kubernetes knows a node by, where its files tell. */
export function findNodeHostname(node: ClusterNode): string | undefined {
  if (node.clusterDir) return node.name;
  const uses = node.components.flatMap((component) => component.uses);
  const userIn = (wanted: CredentialRole): string | undefined => {
    const copy = uses.find(({ role, container }) => role === wanted && container)?.container!
      .certificates[0];
    return copy && kubernetesUser(copy.certificate.subject);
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
  const flag = kind === 'client' ? 'rotate-certificates' : 'rotate-server-certificates';
  return !kubelet || kubeletSetting(kubelet, flag) !== 'false';
}

/** One of the dated files that a kubelet leaves behind when it rotates, and never reads again. */
export function isSuperseded({ names, uses }: InventoryFile): boolean {
  return (
    uses.length === 0 &&
    names.every((name) => /^kubelet-(client|server)-\d{4}(-\d\d){5}\.pem$/.test(basename(name)))
  );
}

/** The serving certificate that a kubelet makes when it is given none, or its throwaway CA. */
export function isKubeletSelfSigned({ file, certificate }: CertificateCopy): boolean {
  return (
    basename(file.path) === 'kubelet.crt' && /@\d+$/.test(kubernetesUser(certificate.subject) ?? '')
  );
}
