import * as fs from 'node:fs';
import { join } from 'node:path';
import { describe, expect, it } from 'vitest';
import {
  apply,
  decryptKeys,
  encryptKeys,
  init,
  lastRotationRollout,
  renew,
  rotateCA,
} from '../../src/index.ts';
import { hookEnvironment } from '../../src/rollout/hook.ts';
import { planRollout } from '../../src/rollout/plan.ts';
import { CONTROL_PLANE, editCluster, newCluster } from '../harness/cluster.ts';
import { pki, pkiOk, snapshot, tempDir } from '../harness/pki.ts';
import { commandsIn, stepsIn } from './support.ts';

const worker = (name) => ({
  name,
  files: {
    from: 'bundle',
    folder: `c/nodes/${name}`,
    targetFolder: '/etc/kubernetes',
    changes: [
      { path: 'kubelet.conf', mode: 0o600 },
      { path: 'pki/old.key', mode: undefined },
    ],
  },
  components: [
    {
      name: 'kubelet',
      runner: { kind: 'systemd', unit: 'kubelet' },
      changedFileFlags: ['kubeconfig'],
    },
  ],
});

describe('the planner', () => {
  it('gives equal nodes one phase, with the commands of each', () => {
    const nodes = Array.from({ length: 5000 }, (_, i) => worker(`w-${i}`));
    const [phase, ...others] = planRollout({ location: { dir: 'c' }, nodes });
    expect([phase.nodes.length, phase.oneAtATime, others]).toEqual([5000, false, []]);
    const [install, restart] = phase.steps;
    expect(install).toMatchObject({
      on: 'node',
      files: [{ source: 'kubelet.conf', target: '/etc/kubernetes/kubelet.conf', mode: 0o600 }],
      deletions: ['/etc/kubernetes/pki/old.key'],
    });
    expect(install.nodeCommands.slice(-2).map(({ command }) => command)).toEqual([
      'pki export node w-4999 --overwrite --dir c',
      'mkdir -p /etc/kubernetes && tar -xpof w-4999.tar.gz -C /etc/kubernetes kubelet.conf && rm -f /etc/kubernetes/pki/old.key',
    ]);
    expect(restart.command).toBe('systemctl restart kubelet');
  });

  it('leaves a step to a person where a fact is missing', () => {
    const node = {
      name: 'n',
      files: { from: 'unknown', paths: ['a.pem'] },
      components: [{ name: 'etcd', runner: undefined, changedFileFlags: ['trusted-ca-file'] }],
    };
    const [{ steps }] = planRollout({ location: {}, nodes: [node] });
    expect(steps.map(({ on, code, command }) => [on, code, command])).toEqual([
      ['person', 'copy-files', undefined],
      ['person', 'restart-component', undefined],
      ['person', 'check-health', undefined],
    ]);
  });

  it("gives --exec no script that mixes several nodes' restarts", () => {
    const script = (...names) =>
      hookEnvironment(planRollout({ location: {}, nodes: names.map(worker) })).PKI_RESTART_SCRIPT;
    expect(script('a')).toContain('systemctl restart kubelet');
    expect(script('a', 'b')).toMatch(/^echo .*; exit 1$/);
  });
});

describe('a cluster folder', () => {
  const pods = { ...CONTROL_PLANE, runner: 'static-pods', units: { etcd: 'etcd-member.service' } };

  it('restarts each component as its node runs it', async () => {
    const dir = await newCluster({
      nodes: [{ ...pods, manifests: { 'kube-scheduler': 's.yaml' } }],
    });
    const result = await rotateCA('start', { dir });
    const manifest = (name) => ({
      kind: 'static-pod',
      manifest: `/etc/kubernetes/manifests/${name}`,
    });
    expect(stepsIn(result, 'restart', 'start').map(({ runner }) => runner)).toEqual([
      { kind: 'systemd', unit: 'etcd-member' },
      manifest('kube-apiserver.yaml'),
      manifest('kube-controller-manager.yaml'),
      manifest('s.yaml'),
      { kind: 'systemd', unit: 'kubelet' },
    ]);
    expect(stepsIn(result, 'set-flag')).toMatchObject([
      { component: 'kube-controller-manager', file: 'ca-signer.crt' },
    ]);
  });

  it('has nothing to roll out when only a runner changes, and refuses an unknown component', async () => {
    const dir = await newCluster();
    editCluster(dir, (config) => (config.nodes = [pods]));
    expect(await apply({ dir })).toMatchObject({ files: [], rollout: [] });
    editCluster(dir, ({ nodes }) => (nodes[0].units = { etdc: 'x' }));
    await expect(apply({ dir })).rejects.toThrow(/units.*etdc/);
  });

  it('names the files with their modes, and leaves no placeholder in a command', async () => {
    const dir = await newCluster({ nodes: [CONTROL_PLANE, { name: 'w-1', join: 'token' }] });
    const results = [await renew({ dir, all: true, rekey: true })];
    editCluster(dir, ({ nodes }) => nodes[0].addresses.push('10.0.0.1'));
    results.push(await apply({ dir }));
    for (const step of ['start', 'switch']) results.push(await rotateCA(step, { dir }));
    for (const result of results) {
      for (const { node, files } of stepsIn(result, 'install'))
        for (const { source, mode } of files)
          expect(mode, source).toBe(fs.statSync(join(dir, 'nodes', node, source)).mode & 0o777);
      const byNode = stepsIn(result).flatMap(({ nodeCommands = [] }) => nodeCommands);
      expect(byNode.length).toBeGreaterThan(0);
      for (const command of [...commandsIn(result), ...byNode.map((each) => each.command)])
        expect(command.replaceAll(dir, '')).not.toMatch(/\b[A-Z_]{3,}\b/);
    }
  });

  it('has systemd read a unit with new flags before the restart, and no other time', async () => {
    const dir = await newCluster();
    const commands = (result) => commandsIn(result, 'reload-units', 'restart');
    editCluster(dir, (config) => (config.encryption = true));
    expect(commands(await apply({ dir }))).toEqual([
      'systemctl daemon-reload',
      'systemctl restart kube-apiserver',
    ]);
    expect(commands(await renew({ dir, all: true }))).not.toContain('systemctl daemon-reload');
  });

  it('has an empty roll-out when its keys are encrypted or decrypted', async () => {
    const dir = await newCluster();
    for (const change of [encryptKeys, decryptKeys])
      expect((await change({ dir, dryRun: true })).rollout).toEqual([]);
  });

  it("shows a stage's roll-out again, even after the last", async () => {
    const dir = await newCluster();
    expect((await pki(['rotate', 'ca', 'show', '--dir', dir])).stderr).toContain('no roll-out');
    const printed = await pkiOk(['rotate', 'ca', 'start', '--dir', dir]);
    const before = snapshot(dir);
    const again = await pkiOk(['rotate', 'ca', 'show', '--dir', dir]);
    expect(printed).toContain(/^Next[^]*(?=\nOnly then)/m.exec(again)[0]);
    expect(snapshot(dir)).toEqual(before);
    const { rollout } = await rotateCA('abort', { dir });
    expect(await lastRotationRollout('ca', { dir })).toMatchObject({
      stage: 'aborted',
      rollout: JSON.parse(JSON.stringify(rollout)),
    });
  });
});

it("unpacks a new node's whole bundle, without naming each file", async () => {
  const { rollout } = await init({ dir: tempDir(), dryRun: true });
  expect(rollout[0].steps[0].nodeCommands[1].command).toMatch(/\.tar\.gz -C \/etc\/kubernetes$/);
});
