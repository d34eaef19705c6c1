import { spawnSync } from 'node:child_process';
import * as fs from 'node:fs';
import { join } from 'node:path';
import { expect, it } from 'vitest';
import { init, renew, rotateCA } from '../../src/index.ts';
import { newCluster } from '../harness/cluster.ts';
import { pathWithPki, sectionsOf } from '../harness/pages.ts';
import { execOk, read, snapshot, tempDir } from '../harness/pki.ts';
import { describeWith, program } from '../harness/programs.ts';
import { kubeadmTree } from '../harness/trees.ts';
import { commandsIn, stepsIn } from './support.ts';

const NAMESPACES = ['--pid', '--mount', '--net', '--fork', '--mount-proc', '--kill-child'];
// Namespaces need root. Where root runs CI, a machine without them fails.
const canIsolate =
  (!!process.env.CI && process.geteuid() === 0) ||
  spawnSync('unshare', [...NAMESPACES, 'true']).status === 0;

/**
 * Runs `script` as root of a node of its own, whose /etc/kubernetes is `folder`. It sees no other
 * process. `pod UID NAME` starts one with the mount that the kubelet gives a container.
 */
function onNode(folder, script, { cwd = tempDir(), env } = {}) {
  const prelude = `set -e
    mount -t tmpfs none "$SCRATCH" && mkdir "$SCRATCH/upper" "$SCRATCH/work"
    mount -t overlay -o "lowerdir=/etc,upperdir=$SCRATCH/upper,workdir=$SCRATCH/work" none /etc
    mkdir -p /etc/kubernetes && mount --bind "$FOLDER" /etc/kubernetes
    pod() {
      log=$SCRATCH/pods/$1/containers/$2/0 && mkdir -p "\${log%/0}" && touch "$log" "$log.in"
      unshare --mount sh -c 'mount --bind "$0" "$0.in" && touch "$0.up" && exec sleep 600' "$log" &
      until [ -e "$log.up" ]; do sleep 0.1; done
    }
    state() { if kill -0 "$1" 2>/dev/null; then echo runs; else echo ended; fi; }`;
  return execOk('unshare', [...NAMESPACES, 'bash', '-c', `${prelude}\n${script}`], {
    cwd,
    env: { PATH: pathWithPki(), SCRATCH: tempDir(), FOLDER: folder, ...env },
  });
}

const STATIC_UID = '0123456789abcdef'.repeat(2);
const OTHER_UID = '01234567-89ab-cdef-0123-456789abcdef';
const copyOf = (dir) => {
  const copy = tempDir();
  fs.cpSync(dir, copy, { recursive: true });
  return copy;
};

describeWith(['kubeadm', 'etcd', 'kube-apiserver', 'ip'], 'the printed commands', () => {
  it('are the same for a node before and after its adoption', async () => {
    const tree = await kubeadmTree();
    fs.renameSync(
      join(tree.dir, 'manifests/kube-apiserver.yaml'),
      join(tree.dir, 'manifests/api.yaml'),
    );
    const dir = join(tempDir(), 'cluster');
    expect((await init({ dir, from: [tree.dir] })).rollout).toEqual([]);
    expect(read(dir, 'cluster.yaml')).toContain('static-pods');
    for (const change of [
      (place) => renew({ ...place, all: true, dryRun: true }),
      (place) => rotateCA('start', { ...place, dryRun: true }),
    ]) {
      const commands = async (place) => commandsIn(await change(place), 'stop', 'start', 'restart');
      const before = await commands({ paths: [tree.dir] });
      expect(before.join('\n')).toMatch(/containers\/kube-apiserver/);
      expect(await commands({ dir })).toEqual(before);
    }
  });

  it.runIf(canIsolate).each(['bundle', 'copy'])(
    'install a %s, with its modes and deletions',
    async (from) => {
      const dir = from === 'bundle' ? await newCluster() : copyOf((await kubeadmTree()).dir);
      const source = from === 'bundle' ? join(dir, 'nodes/cp-1') : dir;
      const node = copyOf(source);
      const files = (folder) => snapshot(folder, { state: false });
      for (const step of ['start', 'switch', 'finish']) {
        const [install] = stepsIn(await rotateCA(step, { paths: [dir], force: true }), 'install');
        expect(files(node)).not.toEqual(files(source));
        await onNode(node, install.nodeCommands.map(({ command }) => command).join('\n'));
        expect(files(node)).toEqual(files(source));
        for (const { source: path, mode } of install.files)
          expect(fs.statSync(join(node, path)).mode & 0o777, path).toBe(mode);
      }
    },
  );

  it.runIf(canIsolate)("restart static pods from the manual's hook, and no other pod", async () => {
    const { dir } = await kubeadmTree();
    const [hook] = /^pki renew .*--exec.*/m.exec(sectionsOf('docs/renewal.md')['Every day']);
    const names = ['kube-apiserver', 'kube-controller-manager', 'kube-scheduler'];
    const bin = tempDir({ systemctl: '#!/bin/sh\necho "systemctl $*" >&2\n[ "$2" = kubelet ]\n' });
    fs.chmodSync(join(bin, 'systemctl'), 0o755);
    const script = [
      `PATH=${bin}:$PATH`,
      ...names.map((name) => `pod ${STATIC_UID} ${name}; pids="$pids $!"`),
      `pod ${OTHER_UID} kube-scheduler; pids="$pids $!"`,
      `${hook} --all >/dev/null`,
      'for pid in $pids; do state $pid; done',
    ];
    expect(await onNode(dir, script.join('\n'))).toBe('ended\nended\nended\nruns\n');
  });

  it.runIf(canIsolate)('stop and start a static pod by its manifest', async () => {
    const { dir } = await kubeadmTree();
    const result = await rotateCA('start', { paths: [dir], dryRun: true });
    const [stop, start] = commandsIn(result, 'stop', 'start');
    const manifests = snapshot(join(dir, 'manifests'));
    const script = `pod ${STATIC_UID} kube-apiserver; pid=$!
      (while [ -e /etc/kubernetes/manifests/kube-apiserver.yaml ]; do sleep 0.1; done; sleep 1; kill $pid) &
      ${stop}
      state $pid
      ${start}`;
    expect(await onNode(dir, script)).toBe('ended\n');
    expect(snapshot(join(dir, 'manifests'))).toEqual(manifests);
  });

  it.runIf(canIsolate)(
    'wait for a real etcd and API server, even one that takes no anonymous request',
    async () => {
      const dir = await newCluster({ authentication: { anonymous: 'none' } });
      const [etcd, server] = commandsIn(await rotateCA('start', { dir }), 'await-ready');
      const flags = (name) => `$(pki flags ${name} --node cp-1 --dir ${dir})`;
      const url = 'https://127.0.0.1:2379';
      const script = `${program('ip')} link set lo up; set -f
        timeout 2 bash -c "$WAIT_FOR_ETCD" || echo waits
        ${program('etcd')} ${flags('etcd')} --listen-client-urls=${url} --advertise-client-urls=${url} >/dev/null 2>&1 &
        ${program('kube-apiserver')} ${flags('kube-apiserver')} --bind-address=127.0.0.1 --advertise-address=127.0.0.1 --endpoint-reconciler-type=none >/dev/null 2>&1 &
        ${etcd}
        ${server}`;
      const output = await onNode(join(dir, 'nodes/cp-1'), script, {
        env: { WAIT_FOR_ETCD: etcd },
      });
      expect(output).toMatch(/^waits\n.*"health":"true".*ok$/s);
    },
    240_000,
  );
});
