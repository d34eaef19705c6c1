import * as fs from 'node:fs';
import { join } from 'node:path';
import { beforeAll, describe, expect, it } from 'vitest';
import * as library from '../../src/index.ts';
import { BASE, clusterWith, configure } from '../cluster/folder.ts';
import { snapshot, tempDir } from '../harness/pki.ts';

const { addUser, apply, createKubeconfig, history, init, issue, issueMany, rotateCA, status } =
  library;
const FIRST_ARGUMENTS = {
  issueMany: [[]],
  lastRotationRollout: ['ca'],
  rotateCA: ['start'],
  rotateServiceAccountKey: ['start'],
};
const SYNCHRONOUS = ['flags', 'history', 'listKubeconfigContexts', 'listUsers'];
const TAKE_OPTIONS = Object.entries(library).filter(
  ([name]) => !['PkiError', 'statusMetrics'].includes(name),
);

it.each(TAKE_OPTIONS)('%s refuses an unknown option', async (name, operation) => {
  const call = () => operation(...(FIRST_ARGUMENTS[name] ?? []), { colour: 'red' });
  if (SYNCHRONOUS.includes(name)) expect(call).toThrow('unknown option "colour"');
  else await expect(call()).rejects.toThrow('unknown option "colour"');
});

describe('in a folder that lacks a node', () => {
  let dir, out;
  beforeAll(async () => {
    dir = await clusterWith();
    out = join(dir, 'robot');
    configure(dir, { nodes: [...BASE.nodes, { name: 'w-1', addresses: ['10.0.0.2'] }] });
  });
  const robot = () => ({ profile: 'user', cn: 'robot', out });

  // prettier-ignore
  it.each([
    ['unknown option "dryrun"', 'did you mean "dryRun"?', () => apply({ dir, dryrun: true })],
    ['unknown option "constructor"', expect.stringContaining('choose from: dir'), () => apply({ dir, constructor: 1 })],
    ['unknown option "nodes[0].adresses"', 'did you mean "addresses"?', () => init({ dir: out, nodes: [{ name: 'a', adresses: [] }] })],
    ['unknown option "requests[1].expirey"', 'did you mean "expiry"?', () => issueMany([robot(), { ...robot(), expirey: '1d' }], { dir })],
    ['unknown option "requests[0].dryRun"', expect.any(String), () => issueMany([{ ...robot(), dryRun: true }], { dir })],
    ['unknown option "exec.arg"', 'did you mean "args"?', () => createKubeconfig({ kubeconfig: out, exec: { command: 'x', arg: [] } })],
    ['issuer: unknown value "etdc"', 'did you mean "etcd"?', () => issue({ dir, ...robot(), issuer: 'etdc' })],
    ['step: unknown value "strat"', 'did you mean "start"?', () => rotateCA('strat', { dir })],
    ['step must be a string, not an object', undefined, () => rotateCA({ dir })],
    ['dryRun must be true or false, not a string', undefined, () => apply({ dir, dryRun: 'false' })],
    ['dryRun must be true or false, not null', undefined, () => apply({ dir, dryRun: null })],
    ['paths must be an array, not a string', undefined, () => status({ paths: dir })],
    ['groups[1] must be a string, not a number', undefined, () => addUser({ dir, name: 'a', groups: ['b', 7] })],
    ['exec.env.A must be a string, not a number', undefined, () => createKubeconfig({ kubeconfig: out, exec: { command: 'x', env: { A: 1 } } })],
    ['now must be a Date, not an invalid date', undefined, () => apply({ dir, now: new Date('soon') })],
    ['passphrase must be a string or a function, not a uint8array', undefined, () => apply({ dir, passphrase: Buffer.from('secret') })],
    ['signal must be an AbortSignal, not an abortcontroller', undefined, () => apply({ dir, signal: new AbortController() })],
    ['name is required', undefined, () => addUser({ dir })],
    ['the options must be an object, not a string', undefined, () => apply(dir)],
    ['the options must be an object, not a promise', undefined, () => apply(Promise.resolve({ dir }))],
    ['give all the options in one object', undefined, () => issue({ dir, ...robot() }, { dryRun: true })],
  ])('says: %s', async (message, hint, call) => {
    const before = snapshot(dir);
    await expect(call()).rejects.toMatchObject({ name: 'PkiError', code: 'USAGE', message, hint });
    expect(snapshot(dir)).toEqual(before);
  });

  it('takes undefined for an option that is left out', async () => {
    const result = await apply({ dir, dryRun: true, now: undefined, other: undefined });
    expect(result.issued).not.toEqual([]);
    expect(fs.existsSync(join(dir, 'nodes/w-1'))).toBe(false);
  });

  it('lets a function be given to map', () => {
    expect([{ dir }].map(history)[0].changes).toMatchObject([{ command: 'init' }]);
  });
});

it('checks the options before it reads a file', async () => {
  const paths = [join(tempDir(), 'absent')];
  await expect(status({ paths, whithin: '1d' })).rejects.toMatchObject({ code: 'USAGE' });
});
