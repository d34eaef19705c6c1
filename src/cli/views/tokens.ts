import type { BootstrapTokenSummary } from '../../operations/token/bootstrap-list.ts';
import type { BootstrapTokenReport } from '../../lifecycle/tokens/bootstrap.ts';
import type { StaticTokenSummary } from '../../operations/token/static.ts';
import type { TokenVerdict } from '../../operations/token/service-account-verify.ts';
import { formatDate, formatDuration } from '../../support/duration.ts';
import { styled, type Terminal } from '../terminal.ts';
import { groupsCell, heading } from './cells.ts';
import { showRollout } from './rollout.ts';

/** Shows a report's warnings, and then the report: as JSON, or through `showText`. */
export function showReport(
  report: object & { warnings?: string[] },
  flags: { json: boolean },
  terminal: Terminal,
  showText: () => void,
): void {
  for (const warning of report.warnings ?? []) terminal.warn(warning);
  if (flags.json) terminal.json(report);
  else showText();
}

function describeExpiry(expires: string | undefined): string {
  if (expires === undefined) return 'never';
  const left = Date.parse(expires) - Date.now();
  return `${formatDate(expires)} (${left < 0 ? `${formatDuration(left)} ago` : `in ${formatDuration(left)}`})`;
}

export function showStaticTokens(tokens: StaticTokenSummary[], terminal: Terminal): void {
  if (tokens.length === 0) return terminal.line('No static tokens.');
  const rows = tokens.map(({ user, uid, groups }) => [user, groupsCell(groups), uid]);
  terminal.table([heading('USER', 'GROUPS', 'UID'), ...rows]);
}

export function showVerdict(verdict: TokenVerdict, terminal: Terminal): void {
  terminal.line(verdict.valid ? styled('green', 'valid') : styled('red', 'not valid'));
  for (const { message } of verdict.problems) terminal.line('  ', message);
  const facts: [string, string | undefined][] = [
    [verdict.key ? 'User' : 'Claims to be', verdict.username],
    ['Groups', verdict.groups.join(', ')],
    ['Issuer', verdict.issuer],
    ['Audience', verdict.audiences.join(', ')],
    ['Expires', describeExpiry(verdict.expires)],
    ['Signed by', verdict.key?.path],
    ['Key ID', verdict.key?.keyId],
  ];
  terminal.table(facts.flatMap(([name, value]) => (value ? [[styled('dim', name), value]] : [])));
}

export function showBootstrapToken(report: BootstrapTokenReport, terminal: Terminal): void {
  const { files, dryRun } = report;
  terminal.line(dryRun ? 'Would write:' : 'Wrote:');
  terminal.table(
    [
      [files.secret, "the token's Secret"],
      [files.kubeconfig, "a kubelet's --bootstrap-kubeconfig"],
      [files.clusterInfo, 'the signed cluster-info'],
    ],
    '  ',
  );
  if (dryRun) return;
  terminal.line();
  terminal.table([
    [styled('dim', 'Token'), report.token!],
    [styled('dim', 'Expires'), describeExpiry(report.expires)],
    ...report.caCertHashes.map((hash) => [styled('dim', 'CA hash'), hash]),
  ]);
  showRollout(report.rollout, terminal);
  terminal.line();
  terminal.line('Then give a kubelet the kubeconfig or, in a cluster that kubeadm runs:');
  terminal.line(`  ${report.joinCommand}`);
}

export function showBootstrapTokens(tokens: BootstrapTokenSummary[], terminal: Terminal): void {
  if (tokens.length === 0) return terminal.line('No bootstrap tokens.');
  const rows = tokens.map(({ id, state, expires, description }) => [
    id,
    styled(state === 'valid' ? 'green' : 'red', state),
    describeExpiry(expires),
    description ?? '',
  ]);
  terminal.table([heading('ID', 'STATE', 'EXPIRES', 'DESCRIPTION'), ...rows]);
  for (const { path, problem } of tokens) if (problem) terminal.warn(`${path}: ${problem}`);
}
