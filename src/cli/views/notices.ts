import type { FileProblem, UnfinishedChange } from '../../inspect/notices.ts';
import type { Terminal } from '../terminal.ts';

const PROBLEMS_SHOWN = 20;

/** What a command that only reads could not read, or read in the middle of a change. */
export function showNotices(
  report: { problems: FileProblem[]; unfinished: UnfinishedChange[] },
  terminal: Terminal,
): void {
  for (const { folder, command } of report.unfinished) {
    terminal.warn(
      `${folder}: a change (${command}) is unfinished; the next command that writes completes or discards it`,
    );
  }
  const shown = report.problems.slice(0, PROBLEMS_SHOWN);
  for (const [index, { message, hint }] of shown.entries())
    terminal.error(message, hint === shown[index + 1]?.hint ? undefined : hint);
  const more = report.problems.length - PROBLEMS_SHOWN;
  if (more > 0) terminal.error(`and ${more} more (--json lists them)`);
}
