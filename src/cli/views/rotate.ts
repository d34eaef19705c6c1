import type { CutOff } from '../../lifecycle/rotate/gate.ts';
import type { RolloutPhase } from '../../lifecycle/rotate/steps.ts';
import type { RotateResult } from '../../operations/rotate.ts';
import { summaryOf } from '../../lifecycle/rotate/outcome.ts';
import { groupBy } from '../../support/collections.ts';
import { abridge, count } from '../../support/text.ts';
import { styled, type Terminal } from '../terminal.ts';
import { showRows } from './apply.ts';

const CUT_OFF: Record<CutOff['source'], [heading: string, fix: string]> = {
  file: ['In the files', 'move them with pki renew on the same PATHs, and roll that out'],
  record: [
    'Issued earlier, and kept elsewhere',
    'add each as a PATH to pki renew, or issue it again; pki ca revoke gives one up',
  ],
  kubelet: [
    'Kept by kubelets',
    'move a file with pki renew; for a node, have its kubelet join again, then name it with --rejoined or give its kubelet-client-current.pem as a PATH',
  ],
};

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
  terminal.paragraph(`For ${summaryOf(result)}. Roll that out in this order:`);
  rollout.forEach((phase, i) => showPhase(phase, i + 1, terminal, verbose));
  if (joinHash) {
    terminal.line();
    terminal.line('The CA hash for kubeadm join:');
    terminal.line(`  ${joinHash}`);
  }
  if (next) {
    terminal.line();
    terminal.line(styled('bold', 'Only then: '), next);
  }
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
    const [heading, fix] = CUT_OFF[source];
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

function showPhase(
  { title, nodes, oneAtATime, steps }: RolloutPhase,
  number: number,
  terminal: Terminal,
  verbose: boolean,
): void {
  terminal.line();
  terminal.line(styled('bold', `${number}. ${title}${oneAtATime ? ', one at a time' : ''}`));
  if (nodes.length > 0) terminal.paragraph(`On ${abridge(nodes, verbose ? Infinity : 6)}:`, '   ');
  for (const { text, command, files = [] } of steps) {
    terminal.paragraph(text, '   - ');
    showRows(
      files.map((file) => [file]),
      terminal,
      verbose,
      { indent: '       ' },
    );
    if (command)
      terminal.line(
        '       ',
        styled('dim', '$ '),
        nodes.length === 1 ? command.replace(/ NODE\b/, () => ` ${nodes[0]}`) : command,
      );
  }
}
