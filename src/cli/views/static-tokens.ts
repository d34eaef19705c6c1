import type { StaticTokenReport } from '../../operations/token/static.ts';
import { abridge } from '../../support/text.ts';
import { Terminal } from '../terminal.ts';
import { showApplied } from './apply.ts';
import { showReport } from './tokens.ts';
import { showRollout } from './rollout.ts';

/** Only the new tokens go to standard output, so that a script can capture them. */
export function showStaticTokenEdit(
  report: StaticTokenReport,
  flags: { json: boolean },
  terminal: Terminal,
): void {
  showReport(report, flags, terminal, () => {
    const { issued, removed, applied, dryRun } = report;
    const { stderr, env } = terminal.streams;
    const notes =
      issued.length > 0 && !dryRun ? new Terminal({ stdout: stderr, stderr, env }) : terminal;
    const users = abridge([...issued, ...removed].map(({ user }) => user));
    if (applied) showApplied({ ...applied, dryRun }, notes);
    else {
      notes.line(`${dryRun ? 'Would write' : 'Wrote'} ${report.file}`);
      showRollout(report.rollout, notes);
    }
    if (dryRun)
      return notes.line(`Would ${issued.length > 0 ? 'make a' : 'remove the'} token for ${users}.`);
    notes.line();
    notes.line('Until kube-apiserver restarts, it takes the tokens that it had before.');
    if (issued.length === 0) return notes.line(`Removed the token of ${users}.`);
    notes.line(`The new ${issued.length === 1 ? 'token' : 'tokens'} of ${users}:`);
    for (const { token, user } of issued)
      terminal.line(issued.length === 1 ? token! : `${token} ${user}`);
  });
}
