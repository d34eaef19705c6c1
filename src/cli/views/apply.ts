import type { ApplyPlan } from '../../lifecycle/apply.ts';
import type { ApplyResult } from '../../operations/apply.ts';
import { groupBy } from '../../support/collections.ts';
import { formatDate } from '../../support/duration.ts';
import { abridge, count, shellWord } from '../../support/text.ts';
import { styled, type Terminal } from '../terminal.ts';

const MOST_ROWS = 40;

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
    const counts = `${count(files.length, 'file')} and ${dryRun ? 'issue' : 'issued'} ${count(issued.length, 'certificate')}`;
    terminal.line(
      styled(
        'bold',
        dryRun ? `Would change ${counts}. Nothing was written.` : `Changed ${counts}.`,
      ),
    );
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
  const shown = verbose ? files : files.slice(0, MOST_ROWS);
  const marks = {
    created: styled('green', '+'),
    updated: styled('yellow', '~'),
    deleted: styled('red', '-'),
  };
  terminal.table(
    shown.map(({ path, action, reason }) => [marks[action], path, styled('dim', reason)]),
  );
  if (shown.length < files.length)
    terminal.line(`... and ${files.length - shown.length} more; --json lists all`);
}

function showRetired({ retired }: ApplyPlan, terminal: Terminal): void {
  if (retired.length === 0) return;
  terminal.line();
  terminal.line('Kubernetes cannot revoke a certificate. Whoever holds these can still use them:');
  const rows = retired
    .slice(0, MOST_ROWS)
    .map(({ path, notAfter }) => [path, `works until ${formatDate(notAfter)}`]);
  terminal.table(rows, '  ');
  if (retired.length > MOST_ROWS) terminal.line(`  ... and ${retired.length - MOST_ROWS} more`);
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
  if (install.length > 0) {
    const node = install.length === 1 ? install[0] : 'NODE';
    steps.push([
      `Install the bundle on ${abridge(install)}:`,
      `  pki export node ${node}${dirFlag(dir)}`,
    ]);
  }
  const byNode = groupBy(restarts, ({ node }) => node);
  const byAdvice = groupBy(byNode, ([, own]) => own.map(adviceFor).join('\n'));
  for (const [advice, nodes] of byAdvice) {
    steps.push([
      `On ${abridge(nodes.map(([node]) => node))}:`,
      ...advice.split('\n').map((line) => `  ${line}`),
    ]);
  }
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

function adviceFor({ component, needed, flagsChanged }: ApplyPlan['restarts'][number]): string {
  if (!needed) return `${component} reloads the files by itself: no restart`;
  return `restart ${component}${flagsChanged ? ', with its new flags (pki flags)' : ''}`;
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
  steps.forEach((lines, i) =>
    lines.forEach((line, row) => terminal.line(row === 0 ? `  ${i + 1}. ` : '     ', line)),
  );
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
