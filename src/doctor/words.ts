import type { Holder, Use } from '../inventory/model.ts';
import type { Certificate } from '../x509/certificate.ts';
import { formatName, type Name, userOf } from '../x509/name.ts';

/** A subject or an issuer in quotes, by its CN if it has one. */
export const quoted = (name: Name): string => `"${userOf(name) ?? formatName(name)}"`;

export function describe(certificate: Certificate): string {
  return `the ${certificate.isCA ? 'CA' : 'certificate'} ${quoted(certificate.subject)}`;
}

/**
 * Puts the entry's name before `text` if the container is embedded in a kubeconfig or a manifest.
 */
export function within({ embedded }: Holder, text: string): string {
  return embedded ? `${embedded.owner} "${embedded.name}": ${text}` : text;
}

/** Such as `kube-apiserver --etcd-cafile`, or `certificate-authority of "prod"`. */
export function settingOf({ component, flag, entry }: Use): string {
  return component && !entry ? `${component.name} --${flag}` : `${flag} of "${entry!.name}"`;
}
