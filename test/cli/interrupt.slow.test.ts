import { spawn } from 'node:child_process';
import { once } from 'node:events';
import * as fs from 'node:fs';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { encryptKeys } from '../../src/operations/ca/encrypt.ts';
import { init } from '../../src/operations/init.ts';
import { PROGRAM, changedFiles, snapshot, tempDir } from '../harness/pki.ts';

const top = tempDir();
await init({ dir: join(top, 'cluster') });
fs.copyFileSync(join(top, 'cluster/users/admin.conf'), join(top, 'config'));

function copy() {
  const cwd = tempDir();
  fs.cpSync(top, cwd, { recursive: true });
  return cwd;
}

const leftovers = (cwd) =>
  fs
    .readdirSync(cwd, { recursive: true })
    .filter((name) => /\.tmp|\.lock$|lock\.|journal\./.test(name));

/** Starts the program after `preload`, a script that runs in its process. */
function start(cwd, preload, ...args) {
  const script = join(tempDir({ 'preload.cjs': preload }), 'preload.cjs');
  const child = spawn(process.execPath, ['--require', script, PROGRAM, ...args], {
    cwd,
    env: { HOME: cwd },
  });
  onTestFinished(() => child.kill('SIGKILL'));
  return child;
}

const signalAt = (signal, call, name) => `
  const fs = require('node:fs'), real = fs.${call};
  fs.${call} = (...args) => {
    if (String(args[0]).includes('${name}')) process.kill(process.pid, '${signal}');
    return real(...args);
  };
  require('node:module').syncBuiltinESMExports();`;

test.each([
  ['SIGINT', 'openSync', 'journal.staging', false],
  ['SIGHUP', 'writeFileSync', 'config.lock', false],
  ['SIGTERM', 'renameSync', '.tmp', true],
])('%s at %s of %s leaves a whole state and no lock', async (signal, call, name, isMade) => {
  const cwd = copy();
  const before = snapshot(cwd);
  const child = start(
    cwd,
    signalAt(signal, call, name),
    'renew',
    '--all',
    '--kubeconfig',
    'config',
  );
  expect(await once(child, 'exit')).toEqual([null, signal]);
  expect(leftovers(cwd)).toEqual([]);
  const changed = changedFiles(before, snapshot(cwd));
  if (isMade)
    expect(changed).toEqual(expect.arrayContaining(['config', 'cluster/users/admin.conf']));
  else expect(changed).toEqual([]);
});

test.each([
  ['Ctrl-C', (child) => child.stdin.write('ab\x03'), 'SIGINT'],
  ['SIGTERM', (child) => child.kill('SIGTERM'), 'SIGTERM'],
])('%s at the passphrase prompt leaves no lock', async (_, interrupt, signal) => {
  const cwd = copy();
  await encryptKeys({ dir: join(cwd, 'cluster'), passphrase: 'secret' });
  const before = snapshot(cwd);
  const child = start(
    cwd,
    'process.stdin.isTTY = true',
    'renew',
    '--all',
    '--kubeconfig',
    'config',
  );
  expect(`${await once(child.stderr, 'data')}`).toContain('Passphrase');
  interrupt(child);
  expect(await once(child, 'exit')).toEqual([null, signal]);
  expect(snapshot(cwd)).toEqual(before);
});

test('one Ctrl-C stops a command that only reads, even while it waits for input', async () => {
  const child = start(top, signalAt('SIGINT', 'readSync', '0'), 'inspect', '-');
  expect(await once(child, 'exit')).toEqual([null, 'SIGINT']);
});
