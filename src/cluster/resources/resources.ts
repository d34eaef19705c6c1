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

/** Their subjects come from the profiles. */
function builtInBindings(cluster: Cluster): Manifest[] {
  const own = nodePlaceholders(cluster.config.nodes[0]!);
  const subjectsOf = (profile: string): object[] => {
    const { user, groups } = subjectOf(cluster, profile, own);
    // The first group alone: a further one may be shared with people who are not meant.
    return [groups[0] === undefined ? subject('User', user) : subject('Group', groups[0])];
  };
  const values = {
    'admins.yaml': { subjects: subjectsOf('admin') },
    'apiserver-to-kubelet.yaml': {
      subjects: [subject('User', subjectOf(cluster, 'apiserver-kubelet-client', own).user)],
    },
    'tls-bootstrap.yaml': {
      bootstrappers: subjectsOf('bootstrap-kubelet'),
      nodes: subjectsOf('kubelet-client'),
    },
  };
  return Object.entries(values).map(([name, data]) => [
    name,
    fillTemplate(`resources/${name}`, data),
  ]);
}
