import type { CutOff } from '../../lifecycle/rotate/cut-off.ts';
import type { SavedRollout } from '../../lifecycle/rotate/saved-rollout.ts';
import type { RotateResult } from '../../operations/rotate.ts';
import { summarizeStage } from '../../lifecycle/rotate/outcome.ts';
import { groupBy } from '../../support/collections.ts';
import { pkiCommand } from '../../support/command-line.ts';
import { count } from '../../support/text.ts';
import { currentLocation, isOutsideClusterFolder, suggest } from '../../support/wording.ts';
import { pathsOrDefault } from '../../transaction/paths.ts';
import { styled, type Terminal } from '../terminal.ts';
import { showRows } from './apply.ts';
import { formatDate } from '../../support/duration.ts';
import { showRollout } from './rollout.ts';

/** The command uses PATHs even for a cluster folder, because no PATH can be added to --dir. */
function renewCommandWithPaths(): string {
  const location = currentLocation();
  const paths = location.paths?.length ? location.paths : pathsOrDefault(location);
  return pkiCommand({ ...location, paths }, 'renew');
}

const cutOffAdvice = (): Record<CutOff['source'], [heading: string, fix: string]> => ({
  file: ['In the files', `move them with ${suggest('renew')}, and roll that out`],
  record: [
    'Issued earlier, and kept elsewhere',
    `add each as a PATH to ${renewCommandWithPaths()}, or issue it again` +
      (isOutsideClusterFolder() ? '' : `; ${suggest('ca revoke', 'CERTIFICATE')} gives one up`),
  ],
  kubelet: [
    'Kept by kubelets',
    `add a file as a PATH to ${renewCommandWithPaths()}; for a node, have its kubelet join again, then name it with --rejoined or give its kubelet-client-current.pem as a PATH`,
  ],
});

/** What a stage changed, and its roll-out; or why it was refused. */
export function showStage(result: RotateResult, terminal: Terminal, verbose: boolean): void {
  const { files, reissued, rollout, joinHash, next, dryRun } = result;
  showChecks(result, terminal, verbose);
  if (result.refused) {
    terminal.line(styled('bold', `Refused to ${result.step}. Nothing was written.`));
    return terminal.line('--force goes on regardless.');
  }
  showRows(
    files.map(({ action, path, reason }) => [
      styled('dim', action),
      path,
      styled('dim', verbose ? reason : ''),
    ]),
    terminal,
    verbose,
  );
  terminal.line();
  const reissues = reissued.length > 0 ? ` and ${count(reissued.length, 'certificate')}` : '';
  const counts = `${count(files.length, 'file')}${reissues}`;
  terminal.line(
    styled('bold', dryRun ? `Would change ${counts}. Nothing was written.` : `Changed ${counts}.`),
  );
  terminal.paragraph(`For ${summarizeStage(result)}.`);
  showRollout(rollout, terminal, verbose);
  if (joinHash) {
    terminal.line();
    terminal.line('The CA hash for kubeadm join:');
    terminal.line(`  ${joinHash}`);
  }
  showNextStage(next, terminal);
  for (const note of result.notes) terminal.warn(note);
}

function showChecks(
  { servers, cutOff, refused }: RotateResult,
  terminal: Terminal,
  verbose: boolean,
): void {
  const rows = servers.map(({ url, ready, finding }) => [
    ready ? styled('green', 'ready') : styled('red', 'not ready'),
    url,
    finding,
  ]);
  terminal.table(rows);
  if (servers.length > 0) terminal.line();
  for (const [source, group] of groupBy(cutOff, (each) => each.source)) {
    const [heading, fix] = cutOffAdvice()[source];
    terminal.line(styled('red', refused ? 'Would be cut off. ' : 'Cut off. '), `${heading}:`);
    showRows(
      group.map(({ path, subject }) => [path, subject]),
      terminal,
      verbose,
      { indent: '  ' },
    );
    if (refused) terminal.paragraph(`Next: ${fix}`, '  ');
    terminal.line();
  }
}

/** Prints the roll-out of the last stage again. */
export function showSavedRollout(saved: SavedRollout, terminal: Terminal, verbose: boolean): void {
  terminal.line(`Stage "${saved.stage}" since ${formatDate(saved.since)}.`);
  if (saved.workingDir !== process.cwd())
    terminal.line(`The paths in these steps start from ${saved.workingDir}.`);
  showRollout(saved.rollout, terminal, verbose);
  showNextStage(saved.next, terminal);
}

function showNextStage(command: string | undefined, terminal: Terminal): void {
  if (!command) return;
  terminal.line();
  terminal.line(styled('bold', 'Only then: '), command);
}
