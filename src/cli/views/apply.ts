import type { ApplyPlan } from '../../lifecycle/apply/plan.ts';
import { type Restart, restartCommand } from '../../rollout/restarts.ts';
import type { ApplyResult } from '../../operations/apply.ts';
import { groupBy } from '../../support/collections.ts';
import { formatDate } from '../../support/duration.ts';
import { abridge, count, shellWord } from '../../support/text.ts';
import { type Span, styled, type Terminal } from '../terminal.ts';

export const MOST_ROWS = 16;

/** A table, cut short unless `verbose`. Not every command has --verbose to name as `listsAll`. */
export function showRows(
  rows: Span[][],
  terminal: Terminal,
  verbose: boolean,
  { indent = '', listsAll = '--verbose' }: { indent?: string; listsAll?: string } = {},
): void {
  const shown = verbose ? rows : rows.slice(0, MOST_ROWS);
  terminal.table(shown, indent);
  if (shown.length < rows.length)
    terminal.line(indent, `... and ${rows.length - shown.length} more; ${listsAll} lists all`);
}

/** ` --dir DIR` for a suggested command, unless the folder would be found without it. */
export function dirFlag(dir: string): string {
  return dir === '.' || dir === 'cluster' ? '' : ` --dir ${shellWord(dir)}`;
}

/** What changed in a cluster folder and why, then what that asks of the nodes. */
export function showApplied(
  result: ApplyResult,
  terminal: Terminal,
  verbose: boolean = false,
): void {
  const { files, issued, dryRun } = result;
  if (files.length > 0) {
    showFiles(result, terminal, verbose);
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
  showRollout(result, terminal);
  showNotes(result, terminal);
}

export function showFiles(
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

function showRollout(plan: ApplyPlan, terminal: Terminal): void {
  const { install, restarts, requests, files, dir, prepare, deletions } = plan;
  const steps: string[][] = [];
  if (requests.length > 0) {
    steps.push([
      `Have ${count(requests.length, 'request')} in ${shellWord(`${dir}/requests`)} signed, then:`,
      `  pki ca import FILE...${dirFlag(dir)}`,
    ]);
  }
  if (install.length > 0) steps.push(installStep(install, dir));
  steps.push(...restartSteps(restarts.map(withCommand)));
  if (files.some(({ path, action }) => path.startsWith('resources/') && action !== 'deleted')) {
    steps.push(
      commandStep('Update the cluster:', [
        ...prepare,
        `kubectl apply -f ${shellWord(`${dir}/resources`)}`,
      ]),
    );
  }
  if (deletions.length > 0) {
    steps.push(commandStep('Delete what was dropped; until then it stays in force:', deletions));
  }
  showSteps(steps, terminal);
}

/** `when`, such as `, now`, ends the step's title. */
export function installStep(nodes: string[], dir: string, when: string = ''): string[] {
  const node = nodes.length === 1 ? nodes[0] : 'NODE';
  return commandStep(`Install the bundle on ${abridge(nodes)}${when}:`, [
    `pki export node ${node} --overwrite${dirFlag(dir)}`,
  ]);
}

function withCommand(restart: ApplyPlan['restarts'][number]): Restart & { command: string } {
  const { component, flagsChanged } = restart;
  const remark = flagsChanged ? '  # with its new flags (pki flags)' : '';
  return { ...restart, command: restartCommand(component, { unit: component }) + remark };
}

/** One step for each set of nodes that must do the same. `when` words the deadline of its restarts. */
export function restartSteps<T extends Restart & { command: string }>(
  restarts: T[],
  when: (needed: T[]) => string = () => '',
): string[][] {
  const adviceFor = ({ component, needed, command }: T): string =>
    needed ? command : `(${component} reloads the files by itself)`;
  const byNode = groupBy(restarts, ({ node }) => node);
  const alike = groupBy(byNode, ([, own]) => own.map(adviceFor).join('\n'));
  return Array.from(alike, ([advice, nodes]) => {
    const needed = nodes.flatMap(([, own]) => own.filter((restart) => restart.needed));
    const verb = needed.length > 0 ? `, restart${when(needed)}` : '';
    return commandStep(`On ${abridge(nodes.map(([node]) => node))}${verb}:`, advice.split('\n'));
  });
}

const commandStep = (title: string, commands: string[]): string[] => [
  title,
  ...commands.map((command) => `  ${command}`),
];

/** A numbered list, each step of one or more lines. */
export function showSteps(steps: string[][], terminal: Terminal): void {
  if (steps.length === 0) return;
  terminal.line();
  terminal.line(styled('bold', 'Next'));
  steps.forEach(([title, ...commands], i) => {
    terminal.paragraph(title!, `  ${i + 1}. `);
    for (const command of commands) terminal.line('     ', command);
  });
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
