import type { FileProblem, UnfinishedChange } from '../../inspect/notices.ts';
import type { Terminal } from '../terminal.ts';

const MAX_PROBLEMS = 20;

/** Reports the files that a read-only command could not read, and any unfinished change. */
export function showNotices(
  report: { problems: FileProblem[]; unfinished: UnfinishedChange[] },
  terminal: Terminal,
): void {
  for (const { folder, command } of report.unfinished) {
    terminal.warn(
      `${folder}: a change (${command}) is unfinished; the next command that writes completes or discards it`,
    );
  }
  const listed = report.problems.slice(0, MAX_PROBLEMS);
  for (const [index, { message, hint }] of listed.entries())
    terminal.error(message, hint === listed[index + 1]?.hint ? undefined : hint);
  const more = report.problems.length - MAX_PROBLEMS;
  if (more > 0) terminal.error(`and ${more} more (--json lists them)`);
}
