import type { Cluster } from '../cluster/cluster.ts';
import { userFile } from '../cluster/layout.ts';
import { readExistingCredential } from '../lifecycle/apply/destinations.ts';
import { summarizeCertificate } from '../x509/certificate.ts';
import { type HeldRole, createRoleLookup } from './user-access.ts';

export interface UserSummary {
  /** The name in `pki user`. For the built-in users, Kubernetes sees a different name. */
  name: string;
  /** The user name and groups in the certificate. */
  user: string;
  groups: string[];
  /** When the certificate expires, in ISO 8601. Absent until `apply` issues it. */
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
  findRoles: ReturnType<typeof createRoleLookup>,
): UserSummary {
  const path = userFile(name);
  const { parsed, key } = readExistingCredential(cluster, {
    kind: 'kubeconfig',
    path,
    userName: name,
  });
  if (!parsed) return { name, user: name, groups: [], keepsKey: false, roles: findRoles(name, []) };
  const { user = name, groups, notAfter } = summarizeCertificate(parsed);
  const roles = findRoles(user, groups);
  return { name, user, groups, notAfter, kubeconfig: path, keepsKey: !key, roles };
}
