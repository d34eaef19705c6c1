import { isCustomGroup } from '../kubernetes/api-resources.ts';
import { getOrAdd } from '../support/collections.ts';
import { createRoleAggregator } from './aggregation.ts';
import { isSavedFromCluster, supplyRbacHint, withBuiltInRbac } from './built-in.ts';
import { subjectsKubeadmMayAllow } from './kubeadm-bindings.ts';
import type { Grant, Question } from './model.ts';
import type { AccessPolicy } from './policy.ts';
import { type RbacBinding, describeObject, rbacObjectKey } from './rbac-objects.ts';
import { ruleAllows } from './rules.ts';

/** What a role gives whoever is bound to it; `reason` continues "... binds ROLE". */
type RoleGrant = Omit<Grant, 'subject' | 'place'>;

/** Every grant that RBAC makes for the question, ClusterRoleBindings first. */
export function rbacGrants(policy: AccessPolicy, question: Question): Grant[] {
  const { namespace, request } = question;
  const rbac = withBuiltInRbac(policy, namespace);
  const aggregate = createRoleAggregator(rbac.roles.values());
  const mayConcernAddOn = !request || ('group' in request && isCustomGroup(request.group));

  const findRoleGrants = (reference: RbacBinding['role']): RoleGrant[] => {
    const isPartial = !isSavedFromCluster(policy, 'roles', reference.namespace);
    const unknownIfPartial = (reason: string): RoleGrant[] =>
      isPartial ? [{ answer: 'unknown', reason, hint: supplyRbacHint() }] : [];
    const role = rbac.roles.get(rbacObjectKey(reference));
    if (!role) return unknownIfPartial(', which was not supplied');

    const { sources, aggregating } = aggregate(role);
    const roleGrants: RoleGrant[] = [];
    for (const source of sources) {
      const reason = source === role ? '' : `, which aggregates ${source.name}`;
      const builtInVersion = role.builtInVersion ?? source.builtInVersion;
      for (const rule of source.rules) {
        if (request && !ruleAllows(rule, request)) continue;
        roleGrants.push({ answer: 'yes', reason, rule, builtInVersion });
        if (request) return roleGrants;
      }
    }
    // An add-on gives view, edit and admin its own resources, by roles that these aggregate.
    if (mayConcernAddOn && aggregating.some(({ builtInVersion }) => builtInVersion))
      roleGrants.push(...unknownIfPartial(', which add-ons may extend to their own resources'));
    return roleGrants;
  };

  const grantsByRole = new Map<string, RoleGrant[]>();
  const bindingGrants = (binding: RbacBinding): Grant[] => {
    const roleGrants = getOrAdd(grantsByRole, rbacObjectKey(binding.role), () =>
      findRoleGrants(binding.role),
    );
    // Paths belong to no namespace, so a RoleBinding cannot grant them.
    return roleGrants
      .filter(({ rule }) => !binding.namespace || !rule?.nonResourceURLs.length)
      .flatMap((roleGrant) => {
        const bound = describeObject('Role', binding.role);
        const reason = `${describeObject('RoleBinding', binding)} binds ${bound}${roleGrant.reason}`;
        return binding.subjects.map((subject) => ({
          ...roleGrant,
          subject,
          reason,
          place: binding.place(),
          builtInVersion: binding.builtInVersion ?? roleGrant.builtInVersion,
        }));
      });
  };

  const bindings = [...rbac.bindings.values()];
  return [
    ...bindings.filter((binding) => !binding.namespace).flatMap(bindingGrants),
    ...bindings
      .filter((binding) => namespace && binding.namespace === namespace)
      .flatMap(bindingGrants),
    ...subjectsKubeadmMayAllow(policy, question).map((subject): Grant => ({
      subject,
      answer: 'unknown',
      reason: 'kubeadm makes a binding for this, which is not built in and was not supplied',
      hint: supplyRbacHint(),
    })),
  ];
}
