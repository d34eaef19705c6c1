import { basename } from 'node:path';
import type { CertificateCopy } from '../../inventory/model.ts';
import { flagList, flagValue } from '../../kubernetes/flags.ts';
import type { CredentialRole } from '../../kubernetes/credentials.ts';
import { resolveIdentity } from '../../profiles/identity.ts';
import { Profiles } from '../../profiles/load.ts';
import { kubernetesGroups, kubernetesUser } from '../../x509/name.ts';
import { type CertificateChanges, reissueFix } from '../fixes.ts';
import type { Rule } from '../rule.ts';
import { firstCopies } from '../context.ts';
import { prefixWithEntry } from '../labels.ts';

/** The roles whose names Kubernetes' own bindings and authorizers know. */
const BOUND_ROLES = new Set<string>([
  'controller-manager',
  'scheduler',
  'kube-proxy',
  'kubelet-client',
]);

type ExpectedIdentity = Required<Pick<CertificateChanges, 'user' | 'groups'>> & { who: string };

export const wrongIdentity: Rule = {
  id: 'wrong-identity',
  reason: "Kubernetes grants each component its rights by the certificate's exact user and group.",
  skipsFilesWithErrors: true,
  *check(context) {
    const profiles = new Profiles();
    for (const copy of firstCopies(context)) {
      const { certificate, container, file } = copy;
      if (certificate.isCA) continue;
      const [user, groups] = [
        kubernetesUser(certificate.subject),
        kubernetesGroups(certificate.subject),
      ];
      const wanted =
        componentIdentity(copy, profiles) ?? frontProxyIdentity(copy) ?? fallbackIdentity(copy);
      if (!wanted) continue;
      if (user === wanted.user && wanted.groups.every((group) => groups.includes(group))) continue;
      const isSuperuser = groups.includes('system:masters') && wanted.who !== 'the front proxy';
      const has = formatIdentity(user, groups);
      const message = isSuperuser
        ? `${wanted.who} acts as ${has}, who may do anything`
        : `is for ${has}, but ${wanted.who} must be ${formatIdentity(wanted.user, wanted.groups)}`;
      yield {
        severity: isSuperuser ? 'warning' : 'error',
        at: file,
        message: prefixWithEntry(container, message),
        fix: reissueFix(context, copy, wanted),
      };
    }
  },
};

function formatIdentity(user: string | undefined, groups: string[]): string {
  return `${user ? `"${user}"` : 'no user'}${groups.length > 0 ? ` in ${groups.join(', ')}` : ''}`;
}

function componentIdentity(
  copy: CertificateCopy,
  profiles: Profiles,
): ExpectedIdentity | undefined {
  const { container, file, certificate } = copy;
  const clients = container.uses.filter(({ purpose }) => purpose === 'client');
  const use = clients.find(
    ({ role, flag }) => BOUND_ROLES.has(role!) && /^(kubeconfig|cert-dir)$/.test(flag),
  );
  // The guides name each kubeconfig after its component.
  const named = /^(?:kube-(controller-manager|scheduler)|(kube-proxy))\.kubeconfig$/.exec(
    clients.length > 0 ? basename(file.path) : '',
  );
  const role = use?.role ?? ((named?.[1] ?? named?.[2]) as CredentialRole | undefined);
  if (!role) return undefined;
  const node =
    (use &&
      (flagValue(use.component!.flags, 'hostname-override') ??
        (file.node?.clusterDir && file.node.name))) ||
    kubernetesUser(certificate.subject)?.replace(/^system:node:/, '') ||
    'NAME';
  const name = {
    attributes: resolveIdentity(profiles.get(role), { node: node.toLowerCase() }).subject,
  };
  return {
    user: kubernetesUser(name)!,
    groups: kubernetesGroups(name),
    who: use?.component!.name ?? role,
  };
}

function frontProxyIdentity({
  container,
  certificate,
}: CertificateCopy): ExpectedIdentity | undefined {
  const server = container.uses.find(({ role }) => role === 'front-proxy-client')?.component;
  const allowed = server ? flagList(server.flags, 'requestheader-allowed-names') : [];
  if (allowed.length === 0 || allowed.includes(kubernetesUser(certificate.subject)!))
    return undefined;
  return { user: allowed[0]!, groups: [], who: 'the front proxy' };
}

/** The API server needs a CN to identify a user, so the kubeconfig entry's name is suggested. */
function fallbackIdentity({
  container,
  certificate,
}: CertificateCopy): ExpectedIdentity | undefined {
  const entry = container.uses.find(({ purpose }) => purpose === 'client')?.entry;
  if (!entry || kubernetesUser(certificate.subject)) return undefined;
  return { user: entry.name, groups: kubernetesGroups(certificate.subject), who: 'its holder' };
}
