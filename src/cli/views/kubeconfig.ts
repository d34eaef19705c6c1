import type { EntryChange } from '../../kubeconfig/editor.ts';
import { pkiCommand } from '../../support/command-line.ts';
import type { KubeconfigEditReport } from '../../transaction/change-kubeconfig.ts';
import type { ExtractReport } from '../../operations/kubeconfig/extract.ts';
import type { ContextSummary } from '../../operations/kubeconfig/list.ts';
import { groupBy } from '../../support/collections.ts';
import { formatDuration } from '../../support/duration.ts';
import { count } from '../../support/text.ts';
import { type Span, styled, type Terminal } from '../terminal.ts';
import { groupsCell, heading } from './cells.ts';
import { shortenPath } from './history.ts';

const MAX_CHANGES = 30;

export function showKubeconfigEdit(
  report: KubeconfigEditReport,
  flags: { json: boolean; 'state-dir'?: string },
  terminal: Terminal,
): void {
  for (const warning of report.warnings) terminal.warn(warning);
  if (flags.json) return terminal.json(report);

  // A long list shows only the renamed entries, because the user does not know their new names.
  const { changes, files, dryRun } = report;
  const isLongList = changes.length > MAX_CHANGES;
  const listed = isLongList ? changes.filter(({ from }) => from !== undefined) : changes;
  // An entry that several source files hold is listed once.
  const distinct = groupBy(listed, (change) =>
    change.action === 'selected' ? change : `${change.kind} ${describeEntryChange(change)}`,
  );
  const rows = [...distinct.values()].map(([first]) => [
    first!.action,
    first!.kind,
    describeEntryChange(first!),
  ]);
  terminal.table(rows);
  if (isLongList) {
    for (const [action, group] of groupBy(changes, (change) => change.action)) {
      const kinds = [...groupBy(group, ({ kind }) => kind)].map(([kind, all]) =>
        count(all.length, kind),
      );
      terminal.line(`${action}: ${kinds.join(', ')}`);
    }
  }
  if (files.length === 0) return terminal.line('Nothing to change.');
  const paths = files.map(shortenPath);
  terminal.line(`${dryRun ? 'Would write' : 'Wrote'} ${paths.join(', ')}`);
  if (dryRun) return;
  const undo = pkiCommand({ paths, stateDir: flags['state-dir'] }, 'undo');
  terminal.line(styled('dim', `To take it back: ${undo}`));
}

function describeEntryChange({ name, from, detail }: EntryChange): string {
  const note = from === undefined ? detail : `was ${from}`;
  return note === undefined ? name : `${name} (${note})`;
}

export function showContexts(
  contexts: ContextSummary[],
  verbose: boolean,
  terminal: Terminal,
): void {
  if (contexts.length === 0) return terminal.line('No contexts.');
  const optional = (wanted: boolean, ...cells: string[]): string[] => (wanted ? cells : []);
  const hasNamespaces = contexts.some(({ namespace }) => namespace);
  const titles = [
    ' ',
    'CONTEXT',
    'USER',
    'GROUPS',
    'EXPIRES',
    ...optional(hasNamespaces, 'NAMESPACE'),
    ...optional(verbose, 'SERVER', 'FILE'),
  ];
  const rows = contexts.map((context): Span[] => [
    context.current ? '*' : ' ',
    context.current ? styled('bold', context.name) : context.name,
    (context.user ?? `(${context.credential})`) + (context.as ? ` as ${context.as}` : ''),
    groupsCell(context.groups),
    expiryCell(context),
    ...optional(hasNamespaces, context.namespace ?? '-'),
    ...optional(verbose, context.server ?? '-', shortenPath(context.path)),
  ]);
  terminal.table([heading(...titles), ...rows]);
  for (const { name, problem } of contexts) if (problem) terminal.warn(`${name}: ${problem}`);
}

function expiryCell({ notAfter, expired }: ContextSummary): Span {
  if (notAfter === undefined) return '-';
  const [day, timeLeft] = [
    notAfter.slice(0, 10),
    formatDuration(Date.parse(notAfter) - Date.now()),
  ];
  return expired ? styled('red', `${day} (expired)`) : `${day} (${timeLeft})`;
}

export function showExtracted({ context, files, dryRun }: ExtractReport, terminal: Terminal): void {
  terminal.line(`${dryRun ? 'Would write' : 'Wrote'}, from the context ${context}:`);
  terminal.table(
    files.map(({ path, item }) => [shortenPath(path), item]),
    '  ',
  );
}
