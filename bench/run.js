// npm run bench -- [--only init,status] [--node 24] [--scale 0.1] [--runs 1] [--no-peers]
import { cpus } from 'node:os';
import { join } from 'node:path';
import { parseArgs } from 'node:util';
import { howToGet, installFromCondaForge, installPrograms } from '../scripts/programs.js';
import { median, timed } from './measure.js';
import { rows } from './rows.js';

const { values: options } = parseArgs({
  options: {
    only: { type: 'string' },
    node: { type: 'string', default: '24,20' },
    scale: { type: 'string', default: '1' },
    runs: { type: 'string' },
    'no-peers': { type: 'boolean' },
  },
});

const missing = installPrograms(['kubeadm', 'kubectl', 'cfssl', 'cfssljson', 'openssl']);
if (missing.length > 0) throw new Error(`the benchmark needs:\n${howToGet(missing).join('\n')}`);

const nodeOf = (major) =>
  process.version.startsWith(`v${major}.`)
    ? process.execPath
    : join(installFromCondaForge([`nodejs=${major}`]), 'node');
const time = (ms) => (ms < 1000 ? `${ms.toFixed(0)} ms` : `${(ms / 1000).toFixed(2)} s`);
const print = (...cells) =>
  console.log(
    cells
      .map((cell, i) => cell.padEnd([33, 10, 9, 25, 8][i] ?? 0))
      .join('')
      .trimEnd(),
  );

function measure(row, node, target) {
  const peer = options['no-peers'] ? undefined : row.peer;
  const [ours, theirs] = [[], []];
  // In turns, so that both sides meet the same state of the machine.
  for (let run = 0; run < Number(options.runs ?? row.runs ?? 3); run++) {
    if (peer) theirs.push(peer(node));
    ours.push(row.ours(node));
  }
  const ms = median(ours.map((run) => run.ms));
  const memory = ours[0].mb ? `${Math.max(...ours.map((run) => run.mb)).toFixed(0)} MB` : '';
  if (!peer) return print(row.work, time(ms), memory);
  const ratio = median(theirs) / ms;
  const verdict = target ? `${target.toFixed(2)}x ${ratio >= target ? 'met' : 'MISSED'}` : '';
  print(
    row.work,
    time(ms),
    memory,
    `${row.peerName} ${time(median(theirs))}`,
    `${ratio.toFixed(2)}x`,
    verdict,
  );
}

for (const major of options.node.split(',')) {
  const node = nodeOf(major);
  console.log(
    `\nNode ${timed(node, ['--version']).stdout.trim()}, ${cpus().length} x ${cpus()[0].model}`,
  );
  print('Work', 'pki', 'Memory', 'Peer', 'Speed', 'Goal');
  for (const row of rows(Number(options.scale))) {
    if (options.only?.split(',').includes(row.id) ?? true)
      measure(row, node, major === '20' ? row.targetOnNode20 : row.target);
  }
}
