import { type AccessRequest, type Grant, MASTERS } from '../../access/model.ts';
import { describeRule, qualifiedResources } from '../../access/rules.ts';
import { describeSubject } from '../../access/subjects.ts';
import { nameClusterHint, type NotAccepted } from '../../access/verdict.ts';
import type { CanIResult, Permissions } from '../../operations/can-i.ts';
import type { WhoamiResult } from '../../operations/whoami.ts';
import { groupBy, unique } from '../../support/collections.ts';
import { type Span, styled, type Terminal } from '../terminal.ts';
import { heading } from './cells.ts';

const STATUS_LABELS = {
  unauthorized: '401 Unauthorized',
  forbidden: '403 Forbidden',
  unknown: 'unknown',
};
const COLOURS = { yes: 'green', no: 'red', unknown: 'yellow' } as const;

const answerSpan = (answer: keyof typeof COLOURS): Span => styled(COLOURS[answer], answer);

export function showWhoami(result: WhoamiResult, terminal: Terminal): void {
  if (result.status !== 'accepted') {
    const colour = result.status === 'unknown' ? 'yellow' : 'red';
    terminal.paragraph(result.reason, '', styled(colour, `${STATUS_LABELS[result.status]}: `));
    if (result.hint) terminal.hint(result.hint);
    return;
  }
  const rows = (label: string, values: (Span | undefined)[]): Span[][] =>
    values
      .filter((value) => value !== undefined)
      .map((value, i) => [styled('dim', i === 0 ? label : ''), value]);
  const groupSpan = (group: string): Span =>
    group === MASTERS
      ? styled('red', `${group} (may do anything; no binding can take that away)`)
      : group;
  const extras = Object.entries(result.extra ?? {}).flatMap(([key, values]) => [
    `${key}:`,
    ...values.map((value) => `  ${value}`),
  ]);
  terminal.table([
    ...rows('User', [styled('bold', result.username)]),
    ...rows('UID', [result.uid]),
    ...rows('Groups', result.groups.map(groupSpan)),
    ...rows('By', [result.method.replace(/-(?=token)/, ' ')]),
    ...rows('Sent by', [result.impersonator]),
    ...rows('Cluster', [result.cluster]),
    ...rows('Assumes', result.assumptions),
  ]);
  if (extras.length > 0) terminal.line(styled('dim', 'Extra'));
  for (const line of extras) terminal.line('  ', line);
  if (!result.cluster && result.assumptions.length > 0)
    terminal.hint(`to check this, ${nameClusterHint()}`);
}

/** Describes a request in words, such as `get deployments.apps/web in namespace dev`. */
export function describeRequest(request: AccessRequest): string {
  if ('path' in request) return `${request.verb} ${request.path}`;
  const { verb, group, resource, subresource, name, namespace } = request;
  const target = `${resource}${group && `.${group}`}${name && `/${name}`}${subresource && ` (${subresource})`}`;
  return `${verb} ${target} ${namespace ? `in namespace ${namespace}` : 'cluster-wide'}`;
}

export function showHints(grants: Grant[], terminal: Terminal): void {
  for (const hint of unique(grants.flatMap((grant) => grant.hint ?? []))) terminal.hint(hint);
}

export function showBuiltInVersion(version: string | undefined, terminal: Terminal): void {
  if (!version) return;
  terminal.stderrParagraph(
    `this assumes the built-in roles and bindings of Kubernetes ${version}, unedited`,
  );
}

function showRefusal({ status, reason, hint }: NotAccepted, terminal: Terminal): void {
  terminal.stderrParagraph(status === 'unknown' ? reason : `${STATUS_LABELS[status]}: ${reason}`);
  if (hint) terminal.hint(hint);
}

export function showCanI(result: CanIResult, terminal: Terminal): void {
  const { answer, grants, identity, refusal, request, warnings } = result;
  for (const warning of warnings) terminal.warn(warning);
  terminal.line(answerSpan(answer));
  if (refusal) return showRefusal(refusal, terminal);
  if (answer === 'no') {
    terminal.stderrParagraph(`nothing lets ${identity!.username} ${describeRequest(request)}`);
    terminal.stderrLine(`  groups: ${identity!.groups.join(', ')}`);
  }
  for (const [reason, group] of groupBy(grants, (grant) => grant.reason)) {
    const { subject, rule, place } = group[0]!;
    terminal.stderrParagraph(answer === 'yes' ? `allowed: ${reason}` : reason);
    if (answer === 'yes' || place) terminal.stderrLine(`  to:   ${describeSubject(subject)}`);
    if (rule) terminal.stderrLine(`  rule: ${describeRule(rule)}`);
    if (place) terminal.stderrLine(`  in:   ${place}`);
  }
  showBuiltInVersion(result.builtInVersion, terminal);
  showHints(grants, terminal);
}

export function showPermissions(
  { grants, gaps, refusal, warnings, builtInVersion }: Permissions,
  terminal: Terminal,
): void {
  for (const warning of warnings) terminal.warn(warning);
  if (refusal) return showRefusal(refusal, terminal);
  const entries = grants
    .flatMap(({ rule }) => rule ?? [])
    .flatMap((rule) =>
      [...qualifiedResources(rule), ...rule.nonResourceURLs].map((target) => ({
        target,
        names: rule.resourceNames.join(' '),
        verbs: rule.verbs,
      })),
    );
  const rows = [...groupBy(entries, ({ target, names }) => `${target} ${names}`)]
    .sort(([a], [b]) => (a < b ? -1 : 1))
    .map(([, group]) => {
      const verbs = unique(group.flatMap((entry) => entry.verbs));
      return [group[0]!.target, verbs.includes('*') ? '*' : verbs.join(' '), group[0]!.names];
    });
  if (rows.length === 0) terminal.line('The policy at hand allows nothing.');
  else terminal.table([heading('RESOURCE', 'VERBS', 'NAMES'), ...rows]);
  for (const reason of unique(gaps.map((gap) => gap.reason)))
    terminal.warn(`there may be more: ${reason}`);
  showBuiltInVersion(builtInVersion, terminal);
  showHints(gaps, terminal);
}
