import { fillTemplate } from '../support/template.ts';
import { renderYaml } from '../support/yaml.ts';
import { type Cluster, nodePlaceholders, subjectOf } from './cluster.ts';

const subject = (kind: 'User' | 'Group', name: string): object => ({
  apiGroup: 'rbac.authorization.k8s.io',
  kind,
  name,
});

/** The manifests in `resources/`, by file name. Their subjects come from the profiles. */
export function wantedResources(cluster: Cluster): Record<string, string> {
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
  return Object.fromEntries(
    Object.entries(values).map(([name, data]) => [
      name,
      renderYaml(...fillTemplate(`resources/${name}`, data)),
    ]),
  );
}
