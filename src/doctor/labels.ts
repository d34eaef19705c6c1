import type { PemContainer, Use } from '../inventory/model.ts';
import type { Certificate } from '../x509/certificate.ts';
import { formatName, type Name, kubernetesUser } from '../x509/name.ts';

/** A subject or an issuer in quotes, by its CN if it has one. */
export const quotedName = (name: Name): string => `"${kubernetesUser(name) ?? formatName(name)}"`;

export function certificateLabel(certificate: Certificate): string {
  return `the ${certificate.isCA ? 'CA' : 'certificate'} ${quotedName(certificate.subject)}`;
}

/**
 * Puts the entry's name before `text` if the container is embedded in a kubeconfig or a manifest.
 */
export function prefixWithEntry({ embedded }: PemContainer, text: string): string {
  return embedded ? `${embedded.owner} "${embedded.name}": ${text}` : text;
}

/** Such as `kube-apiserver --etcd-cafile`, or `certificate-authority of "prod"`. */
export function settingLabel({ component, flag, entry }: Use): string {
  if (!component || entry) return `${flag} of "${entry!.name}"`;
  const place = component.places.get(flag);
  return `${component.name} ${place?.field ?? place?.variable ?? `--${flag}`}`;
}
