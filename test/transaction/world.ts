import { createPrivateKey, createPublicKey } from 'node:crypto';
import * as fs from 'node:fs';
import { join } from 'node:path';
import { expect } from 'vitest';
import { run } from '../../src/cli/run.ts';
import { doctor } from '../../src/index.ts';
import { execOk, read } from '../harness/pki.ts';

// What the sequence test can see of a cluster folder, and how an operator mends one.

export const PASSPHRASE = 'correct horse battery';

const publicKeys = new Map();

/** Cached, as an encrypted key is slow to open. */
export function publicKeyIn(path) {
  const pem = read(path);
  if (!publicKeys.has(pem)) {
    const key = createPublicKey(createPrivateKey({ key: pem, passphrase: PASSPHRASE }));
    publicKeys.set(pem, key.export({ type: 'spki', format: 'der' }).toString('base64'));
  }
  return publicKeys.get(pem);
}

const encryptionKeys = (dir) =>
  [...read(dir, 'ca/encryption.yaml').matchAll(/secret: (\S+)/g)].map(([, secret]) => secret);

/** The keys that sign or encrypt now. */
export const activeKeys = (dir) => [
  ...['ca', 'etcd/ca', 'front-proxy-ca', 'sa'].map((stem) => publicKeyIn(`${dir}/ca/${stem}.key`)),
  ...encryptionKeys(dir),
];

/** Those, and the ones that a rotation keeps for its next stage. */
export const heldKeys = (dir) => [
  ...['ca', 'ca/etcd'].flatMap((folder) =>
    fs
      .readdirSync(join(dir, folder))
      .filter((name) => name.endsWith('.key'))
      .map((name) => publicKeyIn(join(dir, folder, name))),
  ),
  ...encryptionKeys(dir),
];

/** Runs a printed line. `pki` runs in this process, so that it sees the test's clock. */
async function runLine(line, log) {
  log.push(`  $ ${line}`);
  let result = { code: 0, text: '' };
  for (const command of line.split(' && ')) {
    if (!command.startsWith('pki ')) {
      await execOk('sh', ['-c', command]);
      continue;
    }
    let text = '';
    const output = { write: (data) => (text += data) };
    const streams = { stdout: output, stderr: output, env: { PKI_PASSPHRASE: PASSPHRASE } };
    const words = command.match(/'[^']*'|\S+/g).map((word) => word.replaceAll("'", ''));
    result = { code: await run(words.slice(1), streams), text };
    expect(text).not.toContain('this is a bug');
    if (result.code !== 0) break;
  }
  if (result.code === 2) log.push(result.text.replace(/^/gm, '    '));
  return result;
}

/** A command in a message: its words, then flags and absolute paths. */
const PRINTED_COMMAND = /\bpki(?: [a-z]+)+(?: (?:--[a-z-]+|\/[\w./-]*\w))+/g;

/** Runs a line. If it is refused, does what the refusal says, and tries again. */
export async function runFollowingHints(line, log, depth = 0) {
  const { code, text } = await runLine(line, log);
  if (code === 0 || depth > 5) return code === 0;
  const flags = text.match(/--also-write \S+/g);
  if (flags && text.includes('leads outside'))
    return runFollowingHints(`${line} ${flags.join(' ')}`, log, depth + 1);
  // Showing a roll-out changes nothing, so the way on is the command after that.
  const advice = (text.split('pki: hint: ')[1] ?? '')
    .match(PRINTED_COMMAND)
    ?.find((command) => !/^pki rotate \w+ show/.test(command));
  if (advice === undefined || line.startsWith(advice)) return false;
  await runFollowingHints(advice, log, depth + 1);
  return (await runLine(line, log)).code === 0;
}

/** Runs doctor's fixes until it finds no error. */
export async function mend(dir, log) {
  for (let round = 0; ; round++) {
    const errors = (await doctor({ dir })).findings.filter(({ severity }) => severity === 'error');
    if (errors.length === 0) return;
    const leftovers = errors.flatMap(({ fix }) => /^move (\S+) out of/.exec(fix)?.[1] ?? []);
    for (const path of new Set(leftovers)) await runLine(`rm -r ${path}`, log);
    const fixes = new Set(errors.filter(({ runnable }) => runnable).map(({ fix }) => fix));
    if (fixes.size + leftovers.length === 0 || round === 5)
      expect.fail(
        `a dead end: ${errors.map(({ path, message, fix }) => `\n${path}: ${message}; ${fix}`)}`,
      );
    for (const fix of fixes) await runFollowingHints(fix, log);
  }
}

/** Takes any rotation to its end, and then shows that another can begin. */
export async function expectRotationsToEnd(dir, log) {
  for (const kind of ['ca', 'sa']) {
    const step = (name) => `pki rotate ${kind} ${name} --dir ${dir}`;
    let hasStarted = false;
    for (let round = 0; round < 4 && !hasStarted; round++) {
      // A refused `start` names the next stage. Only --force passes holders that were left behind.
      hasStarted = await runFollowingHints(step('start'), log);
      if (!hasStarted && round > 1) await runFollowingHints(step('finish --force'), log);
    }
    expect(hasStarted, `rotate ${kind} is at a dead end`).toBe(true);
  }
}
