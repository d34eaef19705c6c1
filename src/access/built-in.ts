import { readText } from '../support/files.ts';
import { packagePath } from '../support/package.ts';
import { option } from '../support/wording.ts';
import { GET_RBAC_COMMAND } from './model.ts';
import type { AccessPolicy } from './policy.ts';
import {
  describeObject,
  type RbacBinding,
  rbacObjectKey,
  type RbacRole,
  readBinding,
  readRole,
} from './rbac-objects.ts';

export type Rbac = Pick<AccessPolicy, 'roles' | 'bindings'>;

/** The roles and bindings that a new API server makes. Aggregated roles have no rules yet. */
export interface BuiltInRbac extends Rbac {
  /** The release of Kubernetes that they were read from. */
  version: string;
}

/** The only namespaces with built-in Roles and RoleBindings. */
const SYSTEM_NAMESPACES = ['kube-system', 'kube-public'];

/** Objects that every cluster has and nobody writes, so a policy with them was saved from a cluster. */
const CLUSTER_WIDE_MARKERS = ['/cluster-admin', '/system:discovery'];
const NAMESPACED_MARKERS = {
  roles: ['kube-system/extension-apiserver-authentication-reader'],
  bindings: ['kube-public/system:controller:bootstrap-signer'],
};

export const supplyRbacHint = (): string =>
  `give ${option('policy')} the output of: ${GET_RBAC_COMMAND}`;

let loaded: BuiltInRbac | undefined;

/** Reads the file that scripts/built-in-rbac.js writes, once. */
export function loadBuiltInRbac(): BuiltInRbac {
  if (loaded) return loaded;
  const file = packagePath('data/built-in-rbac.json');
  const { version, items } = JSON.parse(readText(file)) as {
    version: string;
    items: { kind: string }[];
  };
  const builtIn: BuiltInRbac = { version, roles: new Map(), bindings: new Map() };
  for (const value of items) {
    const source = { value, locate: () => file };
    if (value.kind.endsWith('Binding')) {
      const binding = readBinding(value.kind, source, () => `Kubernetes ${version}`);
      builtIn.bindings.set(rbacObjectKey(binding), { ...binding, builtInVersion: version });
    } else {
      const role = readRole(value.kind, source);
      builtIn.roles.set(rbacObjectKey(role), { ...role, builtInVersion: version });
    }
  }
  return (loaded = builtIn);
}

/** Whether the policy holds all of a cluster's roles or bindings: cluster-wide, or in `namespace`. */
export function isSavedFromCluster(policy: Rbac, part: keyof Rbac, namespace: string): boolean {
  const markers = namespace ? NAMESPACED_MARKERS[part] : CLUSTER_WIDE_MARKERS;
  return markers.every((key) => policy[part].has(key));
}

/** The scopes, `''` being cluster-wide, in which a question in `namespace` needs built-in objects. */
function scopesToFill(policy: Rbac, part: keyof Rbac, namespace: string): string[] {
  const scopes = SYSTEM_NAMESPACES.includes(namespace) ? ['', namespace] : [''];
  return scopes.filter((scope) => !isSavedFromCluster(policy, part, scope));
}

/** The release whose built-in objects a question in `namespace` needs, if it needs any. */
export function neededBuiltInVersion(policy: Rbac, namespace: string): string | undefined {
  const isNeeded = (part: keyof Rbac): boolean => scopesToFill(policy, part, namespace).length > 0;
  return isNeeded('roles') || isNeeded('bindings') ? loadBuiltInRbac().version : undefined;
}

/**
 * Lays the policy over the built-in objects. What was saved from a cluster is taken as whole, since
 * that cluster's release may lack some of ours.
 */
export function withBuiltInRbac(policy: Rbac, namespace: string): Rbac {
  const fill = <Part extends keyof Rbac>(part: Part): Rbac[Part] => {
    const scopes = scopesToFill(policy, part, namespace);
    if (scopes.length === 0) return policy[part];
    const builtIn = [...loadBuiltInRbac()[part]].filter(([, object]) =>
      scopes.includes(object.namespace),
    );
    return new Map<string, RbacRole | RbacBinding>([...builtIn, ...policy[part]]) as Rbac[Part];
  };
  return { roles: fill('roles'), bindings: fill('bindings') };
}

/** A warning for each manifest that replaces a built-in object only until the API server restarts. */
export function restoredObjectWarnings(policy: Rbac): string[] {
  return (['roles', 'bindings'] as const).flatMap((part) =>
    [...policy[part]]
      .filter(
        ([key, { namespace, isAutoUpdated }]) =>
          isAutoUpdated &&
          !isSavedFromCluster(policy, part, namespace) &&
          loadBuiltInRbac()[part].has(key),
      )
      .map(([, object]) => {
        const name = describeObject(part === 'roles' ? 'Role' : 'RoleBinding', object);
        return `${name} is built in: at each start the API server adds back what it lacks, unless it is annotated rbac.authorization.kubernetes.io/autoupdate: "false"`;
      }),
  );
}
