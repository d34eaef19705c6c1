import { parseKubeconfig } from '../../kubeconfig/read.ts';
import { renderKubeconfig } from '../../kubeconfig/write.ts';
import type { Authority } from '../authorities.ts';
import type { Cluster } from '../cluster.ts';
import { fileStem, userFile } from '../layout.ts';
import { keepingLayout, type WantedFile } from './wanted-file.ts';

const impersonationFile = (user: string, target: string): string =>
  `users/${fileStem(user)}.as/${fileStem(target)}.kubeconfig`;

/** For each user whom another may act as, a kubeconfig with that other's drafted certificate. */
export function impersonatingKubeconfigs(cluster: Cluster, ca: Authority): WantedFile[] {
  const { config, draft } = cluster;
  return config.users.flatMap(({ name, namespace, impersonate }) => {
    const source = impersonate.length > 0 && draft.read(userFile(name));
    const entries = source ? parseKubeconfig(source, userFile(name)).data.users : [];
    const own = entries.find((entry) => entry.name === `${name}@${cluster.name}`)?.user;
    // Under an outside CA, the request may still be out.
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
      return { path, content: keepingLayout(draft, path, text) };
    });
  });
}
