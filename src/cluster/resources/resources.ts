import { fillTemplate } from '../../yaml/template.ts';
import { renderYaml } from '../../yaml/write.ts';
import { type Cluster, nodePlaceholders, subjectOf } from '../cluster.ts';
import { namespaceResources } from './namespaces.ts';
import { rbacResources, subject } from './rbac.ts';
import type { Manifest } from '../wanted/wanted-file.ts';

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
function builtInBindings(cluster: Cluster): Manifest[] {
  const placeholders = nodePlaceholders(cluster.config.nodes[0]!);
  const profileSubjects = (profile: string): object[] => {
    const { user, groups } = subjectOf(cluster, profile, placeholders);
    // Only the first group is bound, since the others may include people who must not get the role.
    return [groups[0] === undefined ? subject('User', user) : subject('Group', groups[0])];
  };
  const values = {
    'admins.yaml': { subjects: profileSubjects('admin') },
    'apiserver-to-kubelet.yaml': {
      subjects: [
        subject('User', subjectOf(cluster, 'apiserver-kubelet-client', placeholders).user),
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
