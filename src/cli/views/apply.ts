import type { ApplyPlan } from '../../lifecycle/apply/plan.ts';
import type { ApplyResult } from '../../operations/apply.ts';
import { formatDate } from '../../support/duration.ts';
import { count } from '../../support/text.ts';
import { type Span, styled, type Terminal } from '../terminal.ts';
import { showRollout } from './rollout.ts';

export const MAX_ROWS = 16;

/**
 * Prints a table, shortened unless `verbose`. `listsAll` is the flag that shows every row, since
 * not every command has --verbose.
 */
export function showRows(
  rows: Span[][],
  terminal: Terminal,
  verbose: boolean,
  { indent = '', listsAll = '--verbose' }: { indent?: string; listsAll?: string } = {},
): void {
  const listed = verbose ? rows : rows.slice(0, MAX_ROWS);
  terminal.table(listed, indent);
  if (listed.length < rows.length)
    terminal.line(indent, `... and ${rows.length - listed.length} more; ${listsAll} lists all`);
}

/** Prints what changed in a cluster folder and why, then what to do on the nodes. */
export function showApplied(
  result: ApplyResult,
  terminal: Terminal,
  verbose: boolean = false,
): void {
  const { files, issued, dryRun } = result;
  if (files.length > 0) {
    showChangedFiles(result, terminal, verbose);
    terminal.line();
    const issuing =
      issued.length > 0
        ? ` and ${dryRun ? 'issue' : 'issued'} ${count(issued.length, 'certificate')}`
        : '';
    const counts = count(files.length, 'file') + issuing;
    const summary = dryRun ? `Would change ${counts}. Nothing was written.` : `Changed ${counts}.`;
    terminal.line(styled('bold', summary));
  } else {
    const state = result.requests.length > 0 ? 'waits for its outside CA' : 'matches cluster.yaml';
    terminal.line(`No file to change: ${result.dir} ${state}.`);
  }
  showRetired(result, terminal);
  showRollout(result.rollout, terminal, verbose);
  showNotes(result, terminal);
}

export function showChangedFiles(
  { files }: Pick<ApplyPlan, 'files'>,
  terminal: Terminal,
  verbose: boolean,
): void {
  const marks = {
    created: styled('green', '+'),
    updated: styled('yellow', '~'),
    deleted: styled('red', '-'),
  };
  const rows = files.map(({ path, action, reason }) => [
    marks[action],
    path,
    styled('dim', reason),
  ]);
  showRows(rows, terminal, verbose, { listsAll: '--json' });
}

function showRetired({ retired }: ApplyPlan, terminal: Terminal): void {
  if (retired.length === 0) return;
  terminal.line();
  terminal.line('Kubernetes cannot revoke a certificate. Whoever holds these can still use them:');
  const rows = retired.map(({ path, notAfter }) => [path, `works until ${formatDate(notAfter)}`]);
  showRows(rows, terminal, false, { indent: '  ', listsAll: '--json' });
}

export function showNotes({ notes, issued }: ApplyPlan, terminal: Terminal): void {
  const cutShort = issued.filter((certificate) => certificate.cutShort);
  if (cutShort[0]) {
    terminal.warn(
      `${count(cutShort.length, 'certificate ends', 'certificates end')} early, with the CA, on ${formatDate(cutShort[0].notAfter)}`,
    );
  }
  for (const note of notes) terminal.warn(note);
}
