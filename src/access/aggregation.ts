import { getOrAdd } from '../support/collections.ts';
import type { Role, Selector } from './rbac-objects.ts';

export function selects(
  { matchLabels, matchExpressions }: Selector,
  labels: Role['labels'],
): boolean {
  const meets = ({ key, operator, values }: Selector['matchExpressions'][number]): boolean => {
    const isSet = Object.hasOwn(labels, key);
    if (operator === 'Exists' || operator === 'DoesNotExist')
      return isSet === (operator === 'Exists');
    return (isSet && values.includes(labels[key]!)) === (operator === 'In');
  };
  return (
    Object.entries(matchLabels).every(([key, value]) => labels[key] === value) &&
    matchExpressions.every(meets)
  );
}

/**
 * A way to find the roles whose own rules make up a role, once the controller manager has
 * aggregated it. `selectors` are all those that led there.
 */
export function aggregator(
  roles: Iterable<Role>,
): (role: Role) => { sources: Role[]; selectors: Selector[] } {
  const clusterRoles = [...roles].filter(({ namespace }) => !namespace);
  const byLabel = new Map<string, Role[]>();
  for (const role of clusterRoles) {
    for (const label of Object.entries(role.labels)) {
      getOrAdd(byLabel, label.join('='), () => []).push(role);
    }
  }
  const selectedBy = (selector: Selector): Role[] => {
    const [label] = Object.entries(selector.matchLabels);
    const candidates = label ? (byLabel.get(label.join('=')) ?? []) : clusterRoles;
    return candidates.filter(({ labels }) => selects(selector, labels));
  };
  const parts = new Map<Role, Role[]>();
  const partsOf = (role: Role): Role[] =>
    getOrAdd(parts, role, () =>
      role.selectors
        .flatMap(selectedBy)
        .filter((part) => part !== role && part.rules.length + part.selectors.length > 0),
    );

  return (role) => {
    // A Set's iterator also visits what is added on the way.
    const reached = new Set([role]);
    for (const each of reached) for (const part of partsOf(each)) reached.add(part);
    return {
      // The controller leaves a role's own rules alone when it finds none to replace them with.
      sources: [...reached].filter((each) => partsOf(each).length === 0),
      selectors: [...reached].flatMap(({ selectors }) => selectors),
    };
  };
}
