import type { Cluster } from '../../cluster/cluster.ts';
import { nodesWithRole } from '../../cluster/config/config.ts';
import { nodeFile } from '../../cluster/layout.ts';
import { wantedBindings, type WantedBinding } from '../../cluster/resources/grants.ts';
import { BINDINGS_FILE, ROLES_FILE, userBindingsFile } from '../../cluster/resources/rbac.ts';
import { usualFile } from '../../kubernetes/file-flags.ts';
import { getOrAdd, groupBy } from '../../support/collections.ts';
import { unlessDamaged } from '../../support/errors.ts';
import { decodeText } from '../../support/files.ts';

interface RbacObject {
  kind: string;
  metadata?: { name?: string; namespace?: string };
  rules?: object[];
}

const objectId = (kind: string, namespace: string | undefined, name: string | undefined): string =>
  JSON.stringify([kind, namespace, name]);

/** Equal for rules with the same content, whatever the order of their keys. */
const ruleId = (rule: object): string => JSON.stringify(rule, Object.keys(rule).sort());

/**
 * Returns a test that is true for a user name to which cluster.yaml gives a binding, a rule or an
 * ABAC policy that the folder's files do not have yet.
 */
export function gainsRights(cluster: Cluster): (name: string) => Promise<boolean> {
  let bindings: Map<string, WantedBinding[]> | undefined;
  const files = new Map<string, Promise<Map<string, RbacObject>>>();
  return async (name) => {
    bindings ??= groupBy(
      wantedBindings(cluster.config).filter(({ subject }) => subject.kind === 'User'),
      ({ subject }) => subject.name,
    );
    if (gainsPolicy(cluster, name)) return true;
    if (!bindings.has(name)) return false;
    const written = await Promise.all(
      [userBindingsFile(name), BINDINGS_FILE, ROLES_FILE].map((file) =>
        getOrAdd(files, file, () => readWrittenObjects(cluster, `resources/${file}`)),
      ),
    );
    const find = (id: string): RbacObject | undefined =>
      written.map((objects) => objects.get(id)).find(Boolean);
    return bindings.get(name)!.some((binding) => isNewOrWider(cluster, binding, find));
  };
}

function isNewOrWider(
  { config }: Cluster,
  { name, namespace, role, rules }: WantedBinding,
  findWritten: (id: string) => RbacObject | undefined,
): boolean {
  const kind = namespace ? 'RoleBinding' : 'ClusterRoleBinding';
  if (!findWritten(objectId(kind, namespace, name))) return true;
  const roleNamespace = role.kind === 'Role' ? namespace : undefined;
  const wanted =
    rules ??
    config.roles.find((own) => own.name === role.name && own.namespace === roleNamespace)?.rules;
  const written = findWritten(objectId(role.kind, roleNamespace, role.name))?.rules?.map(ruleId);
  return (wanted ?? []).some((rule) => !written?.includes(ruleId(rule)));
}

async function readWrittenObjects(
  { draft }: Cluster,
  path: string,
): Promise<Map<string, RbacObject>> {
  const { readManifests } = await import('../../yaml/manifests.ts');
  const bytes = draft.original(path);
  const manifests = (bytes && unlessDamaged(() => readManifests(bytes, path))) ?? [];
  return new Map(
    manifests.map(({ kind, value }) => {
      const object: RbacObject = { ...value, kind };
      return [objectId(kind, object.metadata?.namespace, object.metadata?.name), object];
    }),
  );
}

function gainsPolicy({ config, draft }: Cluster, name: string): boolean {
  const wanted = config.authorization.abac?.filter(({ user }) => user === name) ?? [];
  if (wanted.length === 0) return false;
  const file = usualFile('kube-apiserver', 'authorization-policy-file');
  const written = nodesWithRole(config, 'control-plane')
    .flatMap((node) => draft.original(nodeFile(node.name, file)) ?? [])
    .map((bytes) => decodeText(bytes))
    .join('');
  return wanted.some((policy) => !written.includes(`"spec":${JSON.stringify(policy)}`));
}
