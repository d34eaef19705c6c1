import { basename } from 'node:path';
import type { CertificateCopy } from '../../inventory/model.ts';
import { flagList, flagValue } from '../../kubernetes/flags.ts';
import type { CredentialRole } from '../../kubernetes/credentials.ts';
import { resolveIdentity } from '../../profiles/identity.ts';
import { Profiles } from '../../profiles/load.ts';
import { groupsOf, userOf } from '../../x509/name.ts';
import { type Amendment, reissue } from '../fixes.ts';
import type { Rule } from '../rule.ts';
import { leadingCopies } from '../scene.ts';
import { within } from '../words.ts';

/** The roles whose names Kubernetes' own bindings and authorizers know. */
const BOUND_ROLES = new Set<string>([
  'controller-manager',
  'scheduler',
  'kube-proxy',
  'kubelet-client',
]);

type Wanted = Required<Pick<Amendment, 'user' | 'groups'>> & { who: string };

export const wrongIdentity: Rule = {
  id: 'wrong-identity',
  reason: "Kubernetes grants each component its rights by the certificate's exact user and group.",
  defers: true,
  *check(context) {
    const profiles = new Profiles();
    for (const copy of leadingCopies(context)) {
      const { certificate, holder, file } = copy;
      if (certificate.isCA) continue;
      const [user, groups] = [userOf(certificate.subject), groupsOf(certificate.subject)];
      const wanted = asComponent(copy, profiles) ?? asProxy(copy) ?? asAnyone(copy);
      if (!wanted) continue;
      if (user === wanted.user && wanted.groups.every((group) => groups.includes(group))) continue;
      const isSuperuser = groups.includes('system:masters') && wanted.who !== 'the front proxy';
      const has = identity(user, groups);
      const message = isSuperuser
        ? `${wanted.who} acts as ${has}, who may do anything`
        : `is for ${has}, but ${wanted.who} must be ${identity(wanted.user, wanted.groups)}`;
      yield {
        severity: isSuperuser ? 'warning' : 'error',
        at: file,
        message: within(holder, message),
        fix: reissue(context, copy, wanted),
      };
    }
  },
};

function identity(user: string | undefined, groups: string[]): string {
  return `${user ? `"${user}"` : 'no user'}${groups.length > 0 ? ` in ${groups.join(', ')}` : ''}`;
}

function asComponent(copy: CertificateCopy, profiles: Profiles): Wanted | undefined {
  const { holder, file, certificate } = copy;
  const clients = holder.uses.filter(({ purpose }) => purpose === 'client');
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
    userOf(certificate.subject)?.replace(/^system:node:/, '') ||
    'NAME';
  const name = {
    attributes: resolveIdentity(profiles.get(role), { node: node.toLowerCase() }).subject,
  };
  return { user: userOf(name)!, groups: groupsOf(name), who: use?.component!.name ?? role };
}

function asProxy({ holder, certificate }: CertificateCopy): Wanted | undefined {
  const server = holder.uses.find(({ role }) => role === 'front-proxy-client')?.component;
  const allowed = server ? flagList(server.flags, 'requestheader-allowed-names') : [];
  if (allowed.length === 0 || allowed.includes(userOf(certificate.subject)!)) return undefined;
  return { user: allowed[0]!, groups: [], who: 'the front proxy' };
}

/** The API server needs a CN to identify a user, so the kubeconfig entry's name is suggested. */
function asAnyone({ holder, certificate }: CertificateCopy): Wanted | undefined {
  const entry = holder.uses.find(({ purpose }) => purpose === 'client')?.entry;
  if (!entry || userOf(certificate.subject)) return undefined;
  return { user: entry.name, groups: groupsOf(certificate.subject), who: 'its holder' };
}
