import type { NodeCommand, Rollout, RolloutPhase, RolloutStep } from '../../rollout/model.ts';
import { groupBy } from '../../support/collections.ts';
import { formatDate } from '../../support/duration.ts';
import { abridge, count } from '../../support/text.ts';
import { styled, type Terminal } from '../terminal.ts';

const MAX_FILES = 16;
const MAX_NODE_COMMANDS = 6;
const DETAIL_INDENT = '       ';

/** Any command's roll-out. Long lists are cut short unless `verbose`. */
export function showRollout(rollout: Rollout, terminal: Terminal, verbose: boolean = false): void {
  if (rollout.length === 0) return;
  terminal.line();
  const isOnNodes = rollout.some(({ steps }) => steps.some(({ on }) => on === 'node'));
  const legend = isOnNodes ? ' ($ runs on this machine, # on the node as root)' : '';
  terminal.line(styled('bold', 'Next'), styled('dim', legend));
  rollout.forEach((phase, i) => {
    terminal.paragraph(phaseHeading(phase, verbose), `  ${i + 1}. `);
    for (const step of phase.steps) showStep(step, terminal, verbose);
  });
}

function phaseHeading({ title, nodes, oneAtATime, by }: RolloutPhase, verbose: boolean): string {
  const parts = [
    nodes.length > 0 ? `On ${abridge(nodes, verbose ? Infinity : 4)}` : title,
    oneAtATime && nodes.length > 1 && 'one node at a time, through all its steps',
    by && (new Date(by) < new Date() ? 'now' : `by ${formatDate(by)}`),
  ];
  return `${parts.filter(Boolean).join(', ')}:`;
}

function showStep(step: RolloutStep, terminal: Terminal, verbose: boolean): void {
  const showCommand = (on: RolloutStep['on'], command: string, node: string = ''): void =>
    terminal.line(DETAIL_INDENT, styled('dim', on === 'node' ? `${node}# ` : '$ '), command);
  const showOmitted = (what: string): void =>
    terminal.line(DETAIL_INDENT, `... and ${what}; --json lists all`);

  terminal.paragraph(step.text, '     - ');
  const files = (step.action === 'manual' || step.action === 'update-clients') && step.files;
  if (files) {
    const listed = verbose ? files : files.slice(0, MAX_FILES);
    for (const file of listed) terminal.line(DETAIL_INDENT, file);
    if (listed.length < files.length) showOmitted(`${files.length - listed.length} more`);
  }
  if (step.action === 'manual' && step.listCommand) showCommand('api', step.listCommand);
  if (step.command) showCommand(step.on, step.command);

  const byNode = [...groupBy(step.nodeCommands ?? [], ({ node }) => node).values()];
  const listed = verbose ? byNode : firstNodes(byNode);
  for (const { on, command, node } of listed.flat()) showCommand(on, command, node);
  if (listed.length < byNode.length)
    showOmitted(`the same for ${count(byNode.length - listed.length, 'more node')}`);
}

/** Keeps as many nodes as fit in a few lines, and at least one. */
function firstNodes(byNode: NodeCommand[][]): NodeCommand[][] {
  const linesEach = byNode[0]?.length ?? 1;
  return byNode.slice(0, Math.max(1, Math.floor(MAX_NODE_COMMANDS / linesEach)));
}
