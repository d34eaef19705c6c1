import fc from 'fast-check';
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import * as fs from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { build } from 'rolldown';
import { describe, expect, onTestFinished, test } from 'vitest';
import { readRecord } from '../../src/store/record.ts';
import { transact } from '../../src/store/store.ts';
import { findUnfinishedChange } from '../../src/store/unfinished.ts';
import { execOk, read, tempDir } from '../harness/pki.ts';
import { advance, change, filesOf, litter, recover, stateOf, tree } from './scenario.ts';

const KILLS = process.env.CI ? 40 : 200;

const WRITER = join(tempDir(), 'writer.mjs');
await build({
  input: join(import.meta.dirname, 'writer.ts'),
  platform: 'node',
  output: { file: WRITER, codeSplitting: false },
});

async function startWriter(dir, times) {
  const child = spawn(process.execPath, [WRITER, dir, times], {
    stdio: ['ignore', 'pipe', 'inherit'],
  });
  onTestFinished(() => child.kill('SIGKILL'));
  let output = '';
  child.stdout.on('data', (chunk) => (output += chunk));
  const closed = once(child, 'close');
  await once(child.stdout, 'data');
  /** Resolves to the last generation that it reported. */
  const kill = async () => {
    child.kill('SIGKILL');
    await closed;
    return Number(output.match(/\d+/g)?.at(-1) ?? 0);
  };
  return { pid: child.pid, kill };
}

/** Checks that the files and the record are all of one generation, and returns it. */
function wholeGeneration(dir) {
  const generation = Number(read(dir, 'generation'));
  const files = Object.entries(tree(dir)).filter(([, content]) => content !== 'folder');
  const wanted = Object.entries(filesOf(generation)).map(([name, content]) => [
    name,
    `600 ${content}`,
  ]);
  expect(Object.fromEntries(files)).toEqual(Object.fromEntries(wanted));
  expect(fs.readdirSync(join(dir, 'nodes'))).toEqual([`${generation}`]);
  const recorded = [...readRecord(stateOf(dir)).keys()];
  expect(recorded).toEqual(Array.from({ length: generation }, (_, i) => `${i + 1}`));
  expect(litter(dir)).toEqual([]);
  return generation;
}

function expectEveryKeyKept(dir, generation) {
  const kept = ['history', 'keys']
    .map((name) => join(dir, '.pki', name))
    .filter((folder) => fs.existsSync(folder))
    .flatMap((folder) => fs.readdirSync(folder).map((name) => read(folder, name)))
    .join('\n');
  for (let i = 1; i < generation; i++) {
    expect(kept.includes(`key ${i};`) || kept.includes(`"${btoa(`key ${i};`)}"`), `key ${i}`).toBe(
      true,
    );
  }
}

test(`${KILLS} kills at random moments lose no key and leave no mixed state`, async () => {
  const dir = tempDir();
  await advance(dir);
  let interrupted = 0;
  let generation;
  for (const [delay, thenRecover] of fc.sample(fc.tuple(fc.noBias(fc.nat(60)), fc.boolean()), {
    seed: 4,
    numRuns: KILLS,
  })) {
    const writer = await startWriter(dir, 'Infinity');
    await sleep(delay);
    const reported = await writer.kill();
    if (findUnfinishedChange(stateOf(dir))) interrupted++;
    // Otherwise the next writer recovers, and may be killed while it does.
    if (!thenRecover) continue;
    await change(dir, {}, {}, { lockTimeout: 0 });
    generation = wholeGeneration(dir);
    expect(generation).toBeGreaterThanOrEqual(reported);
  }
  await recover(dir);
  expectEveryKeyKept(dir, wholeGeneration(dir));
  expect(interrupted).toBeGreaterThan(KILLS / 10);
});

describe('runs at once', () => {
  test('take turns, even over the lock of a dead one', async () => {
    const dir = join(tempDir(), 'new');
    await (await startWriter(dir, 'hold')).kill();
    const outputs = await Promise.all([
      ...Array.from({ length: 6 }, () => execOk(process.execPath, [WRITER, dir, '10'])),
      ...Array.from({ length: 10 }, () => advance(dir)),
    ]);
    expect(new Set(outputs.join(' ').match(/\d+/g)).size).toBe(70);
    expect(wholeGeneration(dir)).toBe(70);
  });

  test('that write nothing do not take the folder from one that does', async () => {
    for (let round = 0; round < 10; round++) {
      const dir = join(tempDir(), 'new');
      await Promise.all([recover(dir), advance(dir), recover(dir), advance(dir)]);
      expect(wholeGeneration(dir)).toBe(2);
    }
  });
});

describe('the lock', () => {
  const attempt = (dir) => change(dir, { a: 'a' }, {}, { lockTimeout: 50 });
  const claimIn = (dir) => join(dir, litter(dir)[0]);

  /** A live writer's claim, with one part of its name replaced. */
  async function claimWith(index, value) {
    const dir = tempDir();
    await startWriter(dir, 'hold');
    const parts = fs.readdirSync(stateOf(dir))[0].split('.');
    fs.renameSync(claimIn(dir), join(stateOf(dir), parts.with(index, value).join('.')));
    return dir;
  }

  test('of a live run stops other writers, but not a dry run', async () => {
    const dir = tempDir();
    const { pid } = await startWriter(dir, 'hold');
    await expect(attempt(dir)).rejects.toMatchObject({
      code: 'LOCKED',
      message: `${stateOf(dir)}: locked by pki, process ${pid}`,
    });
    expect(await change(dir, { a: 'a' }, {}, { dryRun: true })).toBe('done');
    expect(tree(dir)).toEqual({});
  });

  test.runIf(process.platform === 'linux')(
    'is dead if its process number is now another program',
    async () => {
      expect(await attempt(await claimWith(2, process.ppid))).toBe('done');
    },
  );

  test('from another machine or boot holds only while it shows signs of life', async () => {
    const dir = await claimWith(1, 'elsewhere');
    await expect(attempt(dir)).rejects.toThrow('of another machine or container');
    const past = new Date(Date.now() - 21_000);
    fs.utimesSync(claimIn(dir), past, past);
    expect(await attempt(dir)).toBe('done');
  });

  test('once lost, stops its run from writing', async () => {
    const dir = tempDir();
    const stalled = transact(stateOf(dir), {}, async () => {
      fs.rmSync(claimIn(dir));
      return {
        changes: { command: 'apply', summary: '', files: [{ path: join(dir, 'a'), content: 'a' }] },
      };
    });
    await expect(stalled).rejects.toMatchObject({ code: 'LOCKED' });
    expect(fs.readdirSync(dir)).toEqual([]);
  });
});
