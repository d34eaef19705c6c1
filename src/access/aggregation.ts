import { getOrAdd } from '../support/collections.ts';
import type { RbacRole, LabelSelector } from './rbac-objects.ts';

function selectorMatches(
  { matchLabels, matchExpressions }: LabelSelector,
  labels: RbacRole['labels'],
): boolean {
  const matchesExpression = ({
    key,
    operator,
    values,
  }: LabelSelector['matchExpressions'][number]): boolean => {
    const isSet = Object.hasOwn(labels, key);
    if (operator === 'Exists' || operator === 'DoesNotExist')
      return isSet === (operator === 'Exists');
    return (isSet && values.includes(labels[key]!)) === (operator === 'In');
  };
  return (
    Object.entries(matchLabels).every(([key, value]) => labels[key] === value) &&
    matchExpressions.every(matchesExpression)
  );
}

/**
 * Returns a function that resolves a role as the controller manager aggregates it. `sources` are
 * the roles that supply its rules, and `aggregating` are those whose selectors led to them.
 */
export function createRoleAggregator(
  roles: Iterable<RbacRole>,
): (role: RbacRole) => { sources: RbacRole[]; aggregating: RbacRole[] } {
  const clusterRoles = [...roles].filter(({ namespace }) => !namespace);
  const byLabel = new Map<string, RbacRole[]>();
  for (const role of clusterRoles) {
    for (const label of Object.entries(role.labels)) {
      getOrAdd(byLabel, label.join('='), () => []).push(role);
    }
  }
  const selectedBy = (selector: LabelSelector): RbacRole[] => {
    const [label] = Object.entries(selector.matchLabels);
    const candidates = label ? (byLabel.get(label.join('=')) ?? []) : clusterRoles;
    return candidates.filter(({ labels }) => selectorMatches(selector, labels));
  };
  const selectedByRole = new Map<RbacRole, RbacRole[]>();
  const selectedRoles = (role: RbacRole): RbacRole[] =>
    getOrAdd(selectedByRole, role, () =>
      role.selectors
        .flatMap(selectedBy)
        .filter(
          (selected) => selected !== role && selected.rules.length + selected.selectors.length > 0,
        ),
    );

  return (role) => {
    // A Set's iterator also visits what is added on the way.
    const visited = new Set([role]);
    for (const each of visited) for (const selected of selectedRoles(each)) visited.add(selected);
    return {
      // The controller leaves a role's own rules alone when it finds none to replace them with.
      sources: [...visited].filter((each) => selectedRoles(each).length === 0),
      aggregating: [...visited].filter(({ selectors }) => selectors.length > 0),
    };
  };
}
