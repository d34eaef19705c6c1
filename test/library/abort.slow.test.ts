import { once } from 'node:events';
import * as fs from 'node:fs';
import { createServer } from 'node:net';
import { join } from 'node:path';
import { beforeAll, describe, expect, it, onTestFinished } from 'vitest';
import * as pki from '../../src/index.ts';
import { probeRequest } from '../../src/remote/request.ts';
import { acquireLock } from '../../src/store/lock.ts';
import { withSignal } from '../../src/support/abort.ts';
import { BASE, clusterWith, configure } from '../cluster/folder.ts';
import { snapshot, tempDir } from '../harness/pki.ts';

const REASON = new Error('enough');
const workers = (length) =>
  Array.from({ length }, (_, i) => ({ name: `w-${i}`, addresses: [`10.1.${i >> 8}.${i & 255}`] }));
const names = (dir) => fs.readdirSync(dir, { recursive: true }).sort();
const state = (dir) => ({ files: snapshot(dir), names: names(dir) });

function abortAfter(milliseconds) {
  const controller = new AbortController();
  setTimeout(() => controller.abort(REASON), milliseconds);
  return controller.signal;
}

/** A signal that aborts when it is looked at for the `nth` time, and counts the looks. */
function abortAtLook(nth) {
  const controller = new AbortController();
  const { signal } = controller;
  const counter = { signal, looks: 0 };
  Object.defineProperty(signal, 'aborted', {
    configurable: true,
    get() {
      if (++counter.looks === nth) {
        delete signal.aborted;
        controller.abort(REASON);
      }
      return counter.looks === nth;
    },
  });
  return counter;
}

describe('an abort at any point', () => {
  let original;
  beforeAll(async () => {
    original = await clusterWith({ nodes: [...BASE.nodes, ...workers(2)] });
    await pki.addUser({ dir: original, name: 'alice' });
  });
  const copy = () => {
    const dir = tempDir();
    fs.cpSync(original, dir, { recursive: true });
    return dir;
  };
  const grown = () => {
    const dir = copy();
    configure(dir, { nodes: [...BASE.nodes, ...workers(4)] });
    return dir;
  };
  const requests = (dir) =>
    ['a', 'b', 'c'].map((cn) => ({ profile: 'user', cn, out: join(dir, 'out', cn) }));
  const ownCA = (dir) => ({ caCert: join(dir, 'ca/ca.crt'), caKey: join(dir, 'ca/ca.key') });
  const admin = (dir) => join(dir, 'users/admin.conf');

  // prettier-ignore
  it.each([
    ['init', () => tempDir({ 'cluster.yaml': JSON.stringify(BASE) }), (dir, signal) => pki.init({ dir, signal })],
    ['apply', grown, (dir, signal) => pki.apply({ dir, signal })],
    ['issueMany', copy, (dir, signal) => pki.issueMany(requests(dir), { dir, signal })],
    ['issueMany with CA files', copy, (dir, signal) => pki.issueMany(requests(dir), { ...ownCA(dir), signal })],
    ['renew', copy, (dir, signal) => pki.renew({ dir, all: true, rekey: true, signal })],
    ['rotateCA', copy, (dir, signal) => pki.rotateCA('start', { dir, signal })],
    ['rotateServiceAccountKey', copy, (dir, signal) => pki.rotateServiceAccountKey('start', { dir, signal })],
    ['addUser', copy, (dir, signal) => pki.addUser({ dir, name: 'bob', signal })],
    ['removeUser', copy, (dir, signal) => pki.removeUser({ dir, name: 'alice', signal })],
    ['revoke', copy, (dir, signal) => pki.revoke({ dir, certificates: [admin(dir)], signal })],
    ['requestCertificates', copy, (dir, signal) => pki.requestCertificates({ dir, signal })],
    ['addStaticToken', copy, (dir, signal) => pki.addStaticToken({ dir, user: 'robot', signal })],
    ['undo', copy, (dir, signal) => pki.undo({ dir, signal })],
    ['setKubeconfigContext', copy, (dir, signal) => pki.setKubeconfigContext({ kubeconfig: admin(dir), namespace: 'x', signal })],
  ])('leaves the disk as it was: %s', async (_, prepare, call) => {
    const whole = abortAtLook(Infinity);
    await call(prepare(), whole.signal);
    expect(whole.looks).toBeGreaterThan(3);

    // From the last point backward, closely at first: the end is where files are staged.
    const dir = prepare();
    const before = state(dir);
    for (let back = 0; back < whole.looks; back += 1 + (back >> 2)) {
      await expect(call(dir, abortAtLook(whole.looks - back).signal)).rejects.toBe(REASON);
      expect(state(dir), `${back} points before the end`).toEqual(before);
    }
  });

  it('finishes a change that has begun to take effect', async () => {
    const dir = copy();
    const controller = new AbortController();
    const watch = () => {
      if (fs.existsSync(join(dir, '.pki/journal.installing'))) controller.abort(REASON);
      else watcher = setImmediate(watch);
    };
    let watcher = setImmediate(watch);
    onTestFinished(() => clearImmediate(watcher));
    await pki.issueMany(requests(dir), { dir, signal: controller.signal });
    expect(controller.signal.aborted).toBe(true);
    expect(names(join(dir, 'out'))).toEqual(['a.crt', 'a.key', 'b.crt', 'b.key', 'c.crt', 'c.key']);
    expect(names(dir).filter((name) => /lock\.|journal\.|\.tmp/.test(name))).toEqual([]);
  });

  it('does not start with a signal that is aborted already', async () => {
    const signal = AbortSignal.abort(REASON);
    await expect(pki.status({ dir: 'absent', signal })).rejects.toBe(REASON);
  });

  it('ends the wait for a lock, and leaves the holder alone', async () => {
    const dir = grown();
    const lock = await acquireLock(join(dir, '.pki'));
    onTestFinished(lock.release);
    const before = state(dir);
    await expect(pki.apply({ dir, signal: abortAfter(100) })).rejects.toBe(REASON);
    expect(state(dir)).toEqual(before);
  });

  it("ends the wait for kubectl's lock", async () => {
    const dir = copy();
    fs.writeFileSync(`${admin(dir)}.lock`, '');
    const before = state(dir);
    const options = { kubeconfig: admin(dir), namespace: 'x', signal: abortAfter(100) };
    await expect(pki.setKubeconfigContext(options)).rejects.toBe(REASON);
    expect(state(dir)).toEqual(before);
  });

  it('does not reach a call that a callback makes', async () => {
    const dir = grown();
    const controller = new AbortController();
    let inner;
    const onProgress = () => {
      controller.abort(REASON);
      inner ??= pki.status({ dir: original });
    };
    await expect(pki.apply({ dir, onProgress, signal: controller.signal })).rejects.toBe(REASON);
    expect((await inner).ok).toBe(true);
  });
});

it.each([
  ['a handshake', (url, signal) => pki.inspect({ inputs: [url], signal })],
  ['a request', (url, signal) => withSignal(signal, () => probeRequest(url, { path: '/' }))],
])('hangs up on a server that does not answer %s', async (_, call) => {
  const server = createServer().listen(0, '127.0.0.1');
  onTestFinished(() => void server.close());
  await once(server, 'listening');
  const controller = new AbortController();
  const outcome = call(`https://127.0.0.1:${server.address().port}`, controller.signal);
  const [socket] = await once(server, 'connection');
  const closed = new Promise((resolve) =>
    socket.resume().on('error', resolve).on('close', resolve),
  );
  const start = performance.now();
  controller.abort(REASON);
  await expect(outcome).rejects.toBe(REASON);
  await closed;
  // The probe's own limit is 5 s.
  expect(performance.now() - start).toBeLessThan(3000);
});

describe('a timer in the middle of a long loop', () => {
  let dir;
  beforeAll(async () => {
    dir = await clusterWith({ nodes: [...BASE.nodes, ...workers(1000)] });
  });
  const many = () =>
    workers(2000).map(({ name }) => ({ profile: 'user', cn: name, out: join(dir, 'out', name) }));
  const fresh = () => ({ dir: join(dir, 'new'), nodes: [...BASE.nodes, ...workers(5000)] });

  it.each([
    ['init', 'Certificates', (options) => pki.init({ ...fresh(), ...options })],
    ['issueMany', 'Certificates', (options) => pki.issueMany(many(), { dir, ...options })],
    ['status', 'Reading', (options) => pki.status({ dir, ...options })],
    ['doctor', 'Reading', (options) => pki.doctor({ dir, ...options })],
    ['renew', 'Writing', (options) => pki.renew({ dir, all: true, ...options })],
  ])('stops %s at "%s"', async (_, step, call) => {
    const before = state(dir);
    const controller = new AbortController();
    let timer, reached;
    const onProgress = (label, done, total) => {
      if (label !== step) return;
      timer ??= setTimeout(() => controller.abort(REASON));
      reached = done / total;
    };
    await expect(call({ onProgress, signal: controller.signal })).rejects.toBe(REASON);
    expect(reached).toBeLessThan(0.9);
    expect(state(dir)).toEqual(before);
  });
});
