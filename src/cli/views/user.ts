import { join } from 'node:path';
import { AUTHENTICATED } from '../../access/model.ts';
import { qualifiedResources } from '../../access/rules.ts';
import type { RuleConfig } from '../../cluster/config/schema/access.ts';
import type { HeldRole } from '../../access/user-access.ts';
import type { AddUserResult } from '../../operations/user/add.ts';
import type { UserList } from '../../operations/user/list.ts';
import type { RemoveUserResult } from '../../operations/user/remove.ts';
import { formatDate } from '../../support/duration.ts';
import { shellQuote } from '../../support/text.ts';
import { type Span, styled, type Terminal } from '../terminal.ts';
import { showApplied } from './apply.ts';
import { heading } from './cells.ts';
import { pkiCommand } from '../../support/command-line.ts';

const STATE_STYLES = {
  valid: 'green',
  expired: 'red',
  'not-issued': 'yellow',
  removed: 'yellow',
} as const;

function describeRule(rule: RuleConfig): string {
  const { verbs, resourceNames, nonResourceURLs } = rule;
  const names = resourceNames ? ` named ${resourceNames.join(',')}` : '';
  return `${verbs.join(',')} ${(nonResourceURLs ?? qualifiedResources(rule)).join(',')}${names}`;
}

/** Returns one line for a named role, or one for each rule of a user's or group's own role. */
function describeRole({ kind, name, namespace, rules, group }: HeldRole): string[] {
  const scope = namespace ? `in ${namespace}` : 'cluster-wide';
  const source = group === undefined ? '' : ` (group ${group})`;
  const granted = rules?.map(describeRule) ?? [kind === 'Role' ? `Role ${name}` : name];
  return granted.map((what) => `${what} ${scope}${source}`);
}

export function showUsers({ users }: UserList, terminal: Terminal): void {
  const width = users.reduce((most, { name }) => Math.max(most, name.length), 'USER'.length);
  const columns = (name: string, until: string, state: Span, groups: string): Span[] => [
    `${name.padEnd(width)}  ${until.padEnd(10)}  `,
    state,
    `  ${groups}`,
  ];
  terminal.line(...heading(columns('USER', 'UNTIL', 'STATE'.padEnd(10), 'GROUPS').join('')));
  for (const { name, groups, notAfter = '-', state, roles } of users) {
    const word = styled(STATE_STYLES[state], state.padEnd(10));
    terminal.line(...columns(name, notAfter.slice(0, 10), word, groups.join(', ') || '-'));
    // Roles go under their user, because a column of them would be wider than the screen.
    for (const role of roles.flatMap(describeRole)) terminal.line('  ', styled('dim', role));
  }
  if (users.some(({ state }) => state === 'removed')) {
    terminal.line();
    terminal.paragraph("A removed user's certificate works until it ends, with its groups.");
  }
}

export function showUserAdded(result: AddUserResult, terminal: Terminal): void {
  const { name, groups, notAfter, kubeconfig, keepsKey, roles } = result.user;
  showApplied(result, terminal);
  if (result.dryRun || !kubeconfig) return;
  terminal.line();
  terminal.line(styled('bold', `Give ${join(result.dir, kubeconfig)} to ${name}.`));
  const granted = roles.flatMap(describeRole);
  terminal.table(
    [
      ['groups', groups.join(', ') || 'none'],
      ['until', formatDate(notAfter!)],
      ...(granted.length > 0 ? granted : ['none in cluster.yaml']).map((role, i) => [
        i ? '' : 'roles',
        role,
      ]),
    ],
    '  ',
  );
  if (!keepsKey) return;
  terminal.line('It holds no key. Its holder adds theirs with:');
  terminal.line(
    `  kubectl --kubeconfig ${shellQuote(kubeconfig.replace('users/', ''))} config set-credentials \\`,
  );
  terminal.line(`    --embed-certs --client-key KEY -- ${shellQuote(`${name}@${result.name}`)}`);
}

export function showUserRemoved(result: RemoveUserResult, terminal: Terminal): void {
  const { user, remaining, retired, dir } = result;
  showApplied({ ...result, retired: retired.filter((other) => other.user !== user) }, terminal);
  terminal.line();
  if (!remaining) return terminal.paragraph(`${user} has no certificate that still works.`);
  const groups = [...remaining.groups, AUTHENTICATED];
  terminal.paragraph(
    `Kubernetes cannot revoke a certificate. Until ${formatDate(remaining.until)}, ${user} can still sign in, and keeps whatever is bound to these groups: ${groups.join(', ')}.`,
  );
  const kept = remaining.roles.flatMap(describeRole);
  if (kept.length > 0) terminal.line('In cluster.yaml, that is:');
  for (const role of kept) terminal.line('  ', role);
  terminal.line(
    `To end it sooner, replace the CA: ${pkiCommand({ dir }, 'rotate ca start', '--issuer', 'cluster')}`,
  );
}
