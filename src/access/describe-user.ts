import type { Cluster } from '../cluster/cluster.ts';
import { userFile } from '../cluster/layout.ts';
import { readPlace } from '../lifecycle/apply/places.ts';
import { summarizeCertificate } from '../x509/certificate.ts';
import { type HeldRole, heldRoles } from './user-access.ts';

export interface UserSummary {
  /** As `pki user` knows it. For the built-in users, not the name that Kubernetes sees. */
  name: string;
  /** As the certificate has them. */
  user: string;
  groups: string[];
  /** When the certificate ends, in ISO 8601; absent if `apply` has yet to make it. */
  notAfter?: string;
  /** Relative to the cluster folder. */
  kubeconfig?: string;
  /** The user keeps the key, so the kubeconfig has none. */
  keepsKey: boolean;
  roles: HeldRole[];
}

export function describeUser(
  cluster: Cluster,
  name: string,
  rolesOf: ReturnType<typeof heldRoles>,
): UserSummary {
  const path = userFile(name);
  const { parsed, key } = readPlace(cluster, { kind: 'kubeconfig', path, userName: name });
  if (!parsed) return { name, user: name, groups: [], keepsKey: false, roles: rolesOf(name, []) };
  const { user = name, groups, notAfter } = summarizeCertificate(parsed);
  const roles = rolesOf(user, groups);
  return { name, user, groups, notAfter, kubeconfig: path, keepsKey: !key, roles };
}
