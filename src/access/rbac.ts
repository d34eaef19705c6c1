import { getOrAdd } from '../support/collections.ts';
import { createRoleAggregator } from './aggregation.ts';
import { builtInGrants, hasBuiltInRoles, maySelectBuiltIn, supplyRbacHint } from './built-in.ts';
import type { Grant, Question } from './model.ts';
import type { AccessPolicy } from './policy.ts';
import { type RbacBinding, describeObject, rbacObjectKey } from './rbac-objects.ts';
import { ruleAllows } from './rules.ts';

/** What a role gives whoever is bound to it; `reason` continues "... binds ROLE". */
type RoleGrant = Omit<Grant, 'subject' | 'place'>;

/** Every grant that RBAC makes for the question, ClusterRoleBindings first. */
export function rbacGrants(policy: AccessPolicy, question: Question): Grant[] {
  const { namespace, request } = question;
  const aggregate = createRoleAggregator(policy.roles.values());

  const findRoleGrants = (reference: RbacBinding['role']): RoleGrant[] => {
    const isPartial = !hasBuiltInRoles(policy, reference.namespace);
    const unknownIfPartial = (reason: string): RoleGrant[] =>
      isPartial ? [{ answer: 'unknown', reason, hint: supplyRbacHint() }] : [];
    const role = policy.roles.get(rbacObjectKey(reference));
    if (!role) return unknownIfPartial(', which was not supplied');

    const { sources, selectors } = aggregate(role);
    const roleGrants: RoleGrant[] = [];
    for (const source of sources) {
      const reason = source === role ? '' : `, which aggregates ${source.name}`;
      for (const rule of source.rules) {
        if (!request) roleGrants.push({ answer: 'yes', reason, rule });
        else if (ruleAllows(rule, request)) return [{ answer: 'yes', reason, rule }];
      }
    }
    if (!selectors.some(maySelectBuiltIn)) return roleGrants;
    return [
      ...roleGrants,
      ...unknownIfPartial(', which aggregates built-in roles that were not supplied'),
    ];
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
        }));
      });
  };

  const bindings = [...policy.bindings.values()];
  return [
    ...bindings.filter((binding) => !binding.namespace).flatMap(bindingGrants),
    ...bindings
      .filter((binding) => namespace && binding.namespace === namespace)
      .flatMap(bindingGrants),
    ...builtInGrants(policy, question),
  ];
}
