import { fillTemplate } from '../../yaml/template.ts';
import { renderYaml } from '../../yaml/write.ts';
import { type Cluster, nodePlaceholders, profileUserAndGroups } from '../cluster.ts';
import { namespaceResources } from './namespaces.ts';
import { rbacResources, rbacSubject } from './rbac.ts';
import type { ResourceFile } from '../wanted/wanted-file.ts';

/** The manifests in `resources/` that hold no certificate, by file name. */
export function wantedResources(cluster: Cluster): Record<string, string> {
  const { config } = cluster;
  const files = [
    ...namespaceResources(config),
    ...builtInBindings(cluster),
    ...rbacResources(config),
  ];
  return Object.fromEntries(
    files
      .filter(([, objects]) => objects.length > 0)
      .map(([name, objects]) => [name, renderYaml(...objects)]),
  );
}

/** The bindings that every cluster needs. Their subjects come from the profiles. */
function builtInBindings(cluster: Cluster): ResourceFile[] {
  const placeholders = nodePlaceholders(cluster.config.nodes[0]!);
  const profileSubjects = (profile: string): object[] => {
    const { user, groups } = profileUserAndGroups(cluster, profile, placeholders);
    // Only the first group is bound, since the others may include people who must not get the role.
    return [groups[0] === undefined ? rbacSubject('User', user) : rbacSubject('Group', groups[0])];
  };
  const values = {
    'admins.yaml': { subjects: profileSubjects('admin') },
    'apiserver-to-kubelet.yaml': {
      subjects: [
        rbacSubject(
          'User',
          profileUserAndGroups(cluster, 'apiserver-kubelet-client', placeholders).user,
        ),
      ],
    },
    'tls-bootstrap.yaml': {
      bootstrappers: profileSubjects('bootstrap-kubelet'),
      nodes: profileSubjects('kubelet-client'),
    },
  };
  return Object.entries(values).map(([name, data]) => [
    name,
    fillTemplate(`resources/${name}`, data),
  ]);
}
