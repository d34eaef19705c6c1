import { relative } from 'node:path';
import type { PastFileChange, ChangeReport } from '../../inspect/past-changes.ts';
import type { HistoryReport } from '../../operations/history.ts';
import type { UndoReport } from '../../operations/undo.ts';
import { formatDate } from '../../support/duration.ts';
import { count } from '../../support/text.ts';
import { suggest } from '../../support/wording.ts';
import { type Span, styled, type Terminal } from '../terminal.ts';
import { showRollout } from './rollout.ts';

const MAX_FILES = 20;
const UNDO_ACTIONS = { created: 'removed', replaced: 'restored', deleted: 'restored' };

export function showHistory(report: HistoryReport, verbose: boolean, terminal: Terminal): void {
  if (report.changes.length === 0) return terminal.line('No changes.');
  for (const change of report.changes) {
    const files = count(change.files.length, 'file');
    const heading = `${change.id}  ${formatDate(change.time)}  ${change.command}`;
    terminal.line(styled('bold', heading), `  ${files}`, undoNote(change));
    terminal.paragraph(change.summary, '   ');
    if (verbose)
      terminal.table(
        change.files.map(({ action, path }) => [action, shortenPath(path)]),
        '   ',
      );
  }
}

function undoNote({ undoneBy, undoable, command }: ChangeReport): Span {
  if (undoneBy !== undefined) return styled('yellow', `  (undone by ${undoneBy})`);
  return undoable || command === 'undo' ? '' : styled('dim', '  (final: no undo)');
}

export function showUndo(report: UndoReport, verbose: boolean, terminal: Terminal): void {
  const { undone, discarded, dryRun } = report;
  if (!undone) {
    return terminal.paragraph(
      `The last change (${discarded ?? 'undo'}) was interrupted, and nothing of it is left. ` +
        `Run ${suggest('undo')} again to take back the one before.`,
    );
  }
  const verb = dryRun ? 'Would undo' : 'Undid';
  terminal.line(`${verb} change ${undone.id} (${undone.command}) of ${formatDate(undone.time)}:`);
  terminal.paragraph(undone.summary, '  ');
  terminal.line();
  showUndoneFiles(undone.files, verbose, terminal);
  if (dryRun || report.rollout.length === 0) return;
  terminal.line();
  terminal.paragraph('Certificates that it issued stay valid until they expire.');
  showRollout(report.rollout, terminal, verbose);
}

function showUndoneFiles(files: PastFileChange[], verbose: boolean, terminal: Terminal): void {
  const listed = verbose ? files : files.slice(0, MAX_FILES);
  terminal.table(
    listed.map(({ action, path }) => [UNDO_ACTIONS[action], shortenPath(path)]),
    '  ',
  );
  const more = files.length - listed.length;
  if (more > 0) terminal.line(`  and ${more} more (--verbose lists them)`);
}

/** Makes a path relative to the working folder, if it is inside that folder. */
export function shortenPath(path: string): string {
  const short = relative('.', path);
  return short.startsWith('..') ? path : short;
}
