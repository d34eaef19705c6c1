import { spawn } from 'node:child_process';
import { once } from 'node:events';
import * as fs from 'node:fs';
import { join } from 'node:path';
import fc from 'fast-check';
import { expect, it } from 'vitest';
import { readNotes } from '../../../src/lifecycle/rotate/note.ts';
import { renew } from '../../../src/operations/renew.ts';
import { rotateCA, rotateServiceAccountKey } from '../../../src/operations/rotate.ts';
import { readRecord } from '../../../src/store/record.ts';
import { findUnfinishedChange } from '../../../src/store/unfinished.ts';
import { litter } from '../../store/scenario.ts';
import { changedFiles, PROGRAM, snapshot } from '../../harness/pki.ts';
import { clusterFolder, copyOf, expectApplyToChangeNothing } from './support.ts';

const KILLS = 6;

/**
 * Runs the program, and kills it once it has touched `touches` names among the folder's files: a
 * delay would mostly hit its start-up. Resolves to the number that were seen.
 */
async function runUntil(dir, args, touches) {
  const child = spawn(process.execPath, [PROGRAM, ...args, dir], { stdio: 'ignore' });
  const folders = fs
    .readdirSync(dir, { recursive: true })
    .filter((name) => fs.statSync(join(dir, name)).isDirectory());
  let seen = 0;
  const watchers = folders.map((name) =>
    fs.watch(join(dir, name), () => ++seen >= touches && child.kill('SIGKILL')),
  );
  await once(child, 'close');
  for (const watcher of watchers) watcher.close();
  return seen;
}

const stateOf = (dir) => join(dir, '.pki');

/** All that tells before from after, though each run makes other keys. */
const outcome = (dir, before) => ({
  changed: changedFiles(before, snapshot(dir, { state: false })),
  stages: readNotes(stateOf(dir)).map(({ kind, stage }) => `${kind} ${stage}`),
  record: Array.from(readRecord(stateOf(dir)).values(), ({ state }) => state).sort(),
});

it.each([
  ['renew --all --rekey', rotateCA, []],
  ['rotate ca start', rotateCA, []],
  ['rotate ca switch', rotateCA, ['start']],
  ['rotate ca finish', rotateCA, ['start', 'switch']],
  ['rotate sa switch', rotateServiceAccountKey, ['start']],
])('%s, killed at random, ends wholly before or wholly after', async (command, rotate, steps) => {
  const [made, args] = [await clusterFolder(), command.split(' ')];
  for (const step of steps) await rotate(step, { dir: made });
  const files = snapshot(made, { state: false });
  const whole = copyOf(made);
  const touches = await runUntil(whole, args, Infinity);
  const [before, after] = [outcome(made, files), outcome(whole, files)];
  expect(after.changed).not.toEqual([]);

  let interrupted = 0;
  const percents = fc.sample(fc.noBias(fc.nat(99)), { seed: 4, numRuns: KILLS });
  for (const percent of percents) {
    const dir = copyOf(made);
    await runUntil(dir, args, (touches * percent) / 100);
    if (findUnfinishedChange(stateOf(dir))) interrupted++;
    // Nothing is due, so this only settles what was interrupted.
    expect((await renew({ dir })).files).toEqual([]);
    expect([before, after]).toContainEqual(outcome(dir, files));
    expect(litter(dir)).toEqual([]);
    // Each key fits its certificate, and each certificate its CA.
    await expectApplyToChangeNothing(dir);
  }
  expect(interrupted).toBeGreaterThan(0);
});
