import * as fs from 'node:fs';
import { join } from 'node:path';
import fc from 'fast-check';
import { afterEach, expect, it, vi } from 'vitest';
import * as lib from '../../src/index.ts';
import { editCluster } from '../harness/cluster.ts';
import { changedFiles, snapshot, tempDir } from '../harness/pki.ts';
import { clusterFolder, DAY } from '../lifecycle/reissue/support.ts';
import { activeKeys, expectRotationsToEnd, heldKeys, mend, PASSPHRASE } from './world.ts';

// Random commands and accidents, one after another. Sequence N depends on its seed alone.
const FIRST_SEED = Number(process.env.SEQUENCE_SEED ?? 1);
const COUNT = Number(process.env.SEQUENCE_COUNT ?? 6);
const LENGTH = Number(process.env.SEQUENCE_LENGTH ?? 60);
const STEPS_BETWEEN_REPAIRS = 20;

const COPY = { recursive: true, verbatimSymlinks: true };
const remove = (path) => fs.rmSync(path, { recursive: true, force: true });
const applying = (edit) => ({ edit, run: lib.apply });
const toggleNode = (node) => (config) => {
  const others = config.nodes.filter(({ name }) => name !== node.name);
  config.nodes = others.length < config.nodes.length ? others : [...others, node];
};
const rotationSteps = (kind, rotate) =>
  Object.entries({ start: 4, switch: 4, finish: 3, abort: 1 }).map(([step, weight]) => [
    `rotate ${kind} ${step}`,
    weight,
    { run: (options) => rotate(step, options), retiresKeys: ['finish', 'abort'].includes(step) },
  ]);
const calling = (operation, more) => ({ run: (options) => operation({ ...options, ...more }) });

/** Each has a name, a weight, and what it does. */
const COMMANDS = [
  ['apply', 1, { run: lib.apply }],
  ['toggle a worker', 2, applying(toggleNode({ name: 'w-2', addresses: ['10.0.1.21'] }))],
  [
    'toggle a control plane',
    2,
    applying(
      toggleNode({ name: 'cp-2', addresses: ['10.0.1.11'], roles: ['control-plane', 'etcd'] }),
    ),
  ],
  [
    "toggle the nodes' CA keys",
    2,
    applying((config) => (config.nodeCAKeys = config.nodeCAKeys ? undefined : 'none')),
  ],
  ['user add', 2, calling(lib.addUser, { name: 'eve' })],
  ['user remove', 1, calling(lib.removeUser, { name: 'eve' })],
  ['token add', 1, calling(lib.addStaticToken, { user: 'robot' })],
  ['token remove', 1, calling(lib.removeStaticTokens, { users: ['robot'] })],
  ['token bootstrap', 1, { run: ({ dir }) => lib.createBootstrapToken({ dir }) }],
  ['renew', 2, { run: lib.renew }],
  ['renew --all --rekey', 2, calling(lib.renew, { all: true, rekey: true })],
  ['renew --include-ca', 1, calling(lib.renew, { includeCA: true })],
  ...rotationSteps('ca', lib.rotateCA),
  ...rotationSteps('sa', lib.rotateServiceAccountKey),
  ...['users/dodo.conf', 'nodes/cp-1/pki/etcd/peer.crt'].map((path) => [
    `revoke ${path}`,
    1,
    { run: (options) => lib.revoke({ ...options, certificates: [join(options.dir, path)] }) },
  ]),
  ['encrypt', 1, { run: lib.encryptKeys }],
  ['decrypt', 3, { run: lib.decryptKeys }],
  ['undo', 4, { run: ({ dir }) => lib.undo({ dir }) }],
];

const jump = (days) => () => vi.setSystemTime(Date.now() + days * DAY);
const moveBehindLink = (name) => (world) => {
  const path = join(world.dir, name);
  if (fs.lstatSync(path).isSymbolicLink()) return;
  const target = join(fs.mkdtempSync(join(world.vault, 'v')), 'moved');
  fs.renameSync(path, target);
  fs.symlinkSync(target, path);
};
function copyState(from, to) {
  if (!fs.existsSync(from)) return;
  remove(to);
  fs.cpSync(from, to, COPY);
}

/** What happens to a folder between commands. */
const EVENTS = [
  ['a month passes', 2, jump(30)],
  ['a year passes', 2, jump(370)],
  ['a decade passes', 1, jump(3700)],
  ...['ca', 'ca/ca.key', 'users', 'nodes/cp-1'].map((name) => [
    `${name} moves behind a link`,
    1,
    moveBehindLink(name),
  ]),
  ['.pki is lost', 2, ({ dir }) => remove(join(dir, '.pki'))],
  ['.pki is backed up', 3, ({ dir, backup }) => copyState(join(dir, '.pki'), backup)],
  ['.pki is restored', 3, ({ dir, backup }) => copyState(backup, join(dir, '.pki'))],
];

const oneOf = (table) =>
  fc.oneof(
    ...table.map(([name, weight, action]) => ({
      weight,
      arbitrary: fc.constant({ name, action }),
    })),
  );
const STEP = fc.oneof(
  { weight: 14, arbitrary: fc.record({ command: oneOf(COMMANDS) }) },
  { weight: 4, arbitrary: fc.record({ event: oneOf(EVENTS) }) },
  {
    weight: 1,
    arbitrary: fc.record({ rehearsal: fc.array(oneOf(COMMANDS), { minLength: 4, maxLength: 4 }) }),
  },
);

/** A cluster folder, a vault for its links, and beside them a copy of its files that must stay. */
async function newWorld() {
  const root = fs.realpathSync(tempDir());
  const [dir, vault, backup] = ['cluster', 'vault', 'backup'].map((name) => join(root, name));
  fs.renameSync(await clusterFolder({ encryption: true, endpoint: 'https://127.0.0.1:6443' }), dir);
  fs.cpSync(join(dir, 'nodes/cp-1'), join(root, 'bystander'), COPY);
  fs.mkdirSync(vault);
  return { root, dir, vault, backup, log: [] };
}

/** Runs `work`, and checks that it changed files only in the `allowed` folders of the world. */
async function confined({ root }, allowed, work) {
  const before = snapshot(root);
  const succeeded = await work();
  const changed = changedFiles(before, snapshot(root));
  const mayChange = (path) => succeeded && allowed.includes(path.split('/')[0]);
  expect(changed.filter((path) => !mayChange(path))).toEqual([]);
}

async function runCommand(world, dir, allowed, { name, action }) {
  if (action.edit) editCluster(dir, action.edit);
  const needed = action.retiresKeys ? activeKeys(dir) : heldKeys(dir);
  world.log.push(dir === world.dir ? name : `in a copy: ${name}`);
  await confined(world, allowed, () =>
    action.run({ dir, passphrase: PASSPHRASE }).then(
      () => true,
      (error) => {
        // A refusal is an answer, but not one that blames this test's options.
        if (!(error instanceof lib.PkiError) || error.code === 'USAGE') throw error;
        world.log.push(`  refused: ${error.message}`);
        return false;
      },
    ),
  );
  expect(heldKeys(dir), 'a key was lost').toEqual(expect.arrayContaining(needed));
}

async function takeStep(world, { command, event, rehearsal }) {
  if (command) return runCommand(world, world.dir, ['cluster', 'vault'], command);
  if (event) {
    world.log.push(event.name);
    return event.action(world);
  }
  const copy = join(world.root, 'trial');
  fs.cpSync(world.dir, copy, COPY);
  for (const each of rehearsal) await runCommand(world, copy, ['trial'], each);
  remove(copy);
}

/** Doctor's fixes must mend the folder, and lose no key that is in use. */
async function repair(world) {
  const needed = activeKeys(world.dir);
  await confined(world, ['cluster', 'vault'], () => mend(world.dir, world.log).then(() => true));
  expect(heldKeys(world.dir), 'a fix lost a key').toEqual(expect.arrayContaining(needed));
}

afterEach(() => vi.useRealTimers());

it.each(Array.from({ length: COUNT }, (_, index) => FIRST_SEED + index))(
  'sequence %i loses no key, changes nothing outside, and meets no dead end',
  { timeout: 120_000 + LENGTH * 2000 },
  async (seed) => {
    vi.useFakeTimers({ toFake: ['Date'], shouldAdvanceTime: true });
    const world = await newWorld();
    // Neighbouring seeds of fast-check begin alike.
    const steps = fc.sample(STEP, {
      seed: Math.imul(seed, 0x9e3779b1),
      numRuns: LENGTH,
      unbiased: true,
    });
    try {
      for (const [index, step] of steps.entries()) {
        await takeStep(world, step);
        if ((index + 1) % STEPS_BETWEEN_REPAIRS === 0) await repair(world);
      }
      await expectRotationsToEnd(world.dir, world.log);
      await repair(world);
    } catch (error) {
      error.message += `\nafter:\n${world.log.join('\n').replaceAll(`${world.root}/`, '')}`;
      throw error;
    }
  },
);
