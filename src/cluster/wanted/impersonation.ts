import { parseKubeconfig } from '../../kubeconfig/read.ts';
import { renderKubeconfig } from '../../kubeconfig/write.ts';
import type { Authority } from '../authorities.ts';
import type { Cluster } from '../cluster.ts';
import { fileStem, userFile } from '../layout.ts';
import { preserveLayout, type WantedFile } from './wanted-file.ts';

const impersonationFile = (user: string, target: string): string =>
  `users/${fileStem(user)}.as/${fileStem(target)}.kubeconfig`;

/** A kubeconfig for each `impersonate` entry, with the impersonating user's drafted certificate. */
export function impersonatingKubeconfigs(cluster: Cluster, ca: Authority): WantedFile[] {
  const { config, draft } = cluster;
  return config.users.flatMap(({ name, namespace, impersonate }) => {
    const source = impersonate.length > 0 && draft.read(userFile(name));
    const entries = source ? parseKubeconfig(source, userFile(name)).data.users : [];
    const own = entries.find((entry) => entry.name === `${name}@${cluster.name}`)?.user;
    // An outside CA may not have signed the certificate yet.
    if (!own?.['client-certificate-data']) return [];
    return impersonate.map(({ user, groups }) => {
      const path = impersonationFile(name, user);
      const text = renderKubeconfig({
        clusterName: cluster.name,
        server: config.endpoint,
        certificateAuthority: ca.serverTrust,
        userName: `${name}-as-${user}`,
        namespace,
        user: {
          'client-certificate-data': own['client-certificate-data'],
          'client-key-data': own['client-key-data'],
          as: user,
          'as-groups': groups.length > 0 ? groups : undefined,
        },
      });
      return { path, content: preserveLayout(draft, path, text) };
    });
  });
}
