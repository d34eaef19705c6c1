import * as fs from 'node:fs';
import { join } from 'node:path';
import { expect, it } from 'vitest';
import { apply, exportNode, renew, rotateCA } from '../../src/index.ts';
import { CONTROL_PLANE, editCluster, newCluster } from '../harness/cluster.ts';
import { execOk, read, tempDir } from '../harness/pki.ts';
import { stepsIn } from './support.ts';

const LINK = '/var/lib/kubelet/pki/kubelet-client-current.pem';
const ROTATING = `users: [{ name: own, user: { client-certificate: ${LINK} } }]\n`;
const twoNodes = (worker = {}) =>
  newCluster({ nodes: [CONTROL_PLANE, { name: 'w-1', addresses: ['10.0.0.2'], ...worker }] });
const installOn = (result, name) => stepsIn(result, 'install').find(({ node }) => node === name);

/** Runs the worker's printed command, with a folder that holds `files` as its /etc/kubernetes. */
async function install(dir, result, files) {
  const [folder, cwd] = [tempDir(files), tempDir()];
  await exportNode({ dir, node: 'w-1', out: join(cwd, 'w-1.tar.gz') });
  const { command } = installOn(result, 'w-1').nodeCommands.at(-1);
  await execOk('sh', ['-c', command.replaceAll('/etc/kubernetes', folder)], { cwd });
  return folder;
}

it("unpacks only the step's files, and a certificate with its key", async () => {
  const dir = await twoNodes();
  editCluster(dir, ({ nodes }) => nodes[1].addresses.push('10.0.0.3'));
  const result = await apply({ dir });
  const folder = await install(dir, result, {});
  const files = ['pki/kubelet.crt', 'pki/kubelet.key'];
  expect(installOn(result, 'w-1').files.map(({ source }) => source)).toEqual(files);
  expect(fs.readdirSync(folder, { recursive: true }).sort()).toEqual(['pki', ...files]);
});

it("leaves a self-rotating kubelet's kubeconfig, until the CAs in it change", async () => {
  const dir = await twoNodes();
  const after = async (result, own) =>
    read(await install(dir, result, { 'kubelet.conf': own }), 'kubelet.conf');
  const bundled = () => read(dir, 'nodes/w-1/kubelet.conf');
  const renewed = await renew({ dir, all: true });
  expect(await after(renewed, ROTATING)).toBe(ROTATING);
  expect(await after(renewed, 'an older one')).toBe(bundled());
  expect(await after(await rotateCA('start', { dir }), ROTATING)).toBe(bundled());
});

it("deletes a kubeadm kubelet's own certificate when another CA signs", async () => {
  const dir = await twoNodes({ runner: 'static-pods' });
  expect(installOn(await rotateCA('start', { dir }), 'w-1').deletions).toEqual([]);
  const switched = await rotateCA('switch', { dir });
  expect(installOn(switched, 'w-1').deletions).toEqual([LINK]);
  expect(installOn(switched, 'w-1').files.filter((file) => file.keepIfItHolds)).toEqual([]);
  expect(installOn(switched, 'cp-1').deletions).not.toContain(LINK);
});

it('asks the archive for no file that a person added to the folder', async () => {
  const dir = await twoNodes();
  fs.copyFileSync(join(dir, 'nodes/w-1/pki/kubelet.crt'), join(dir, 'nodes/w-1/pki/copy.crt'));
  const folder = await install(dir, await renew({ dir, all: true }), {});
  expect(read(folder, 'pki/kubelet.crt')).toBe(read(dir, 'nodes/w-1/pki/kubelet.crt'));
});

it('installs every file that new flags name', async () => {
  const dir = await twoNodes();
  editCluster(dir, (config) => (config.encryption = true));
  const { files } = installOn(await apply({ dir }), 'cp-1');
  expect(files.map(({ source }) => source)).toContain('pki/apiserver-kubelet-client.key');
  expect(files.map(({ source }) => source)).not.toContain('scheduler.conf');
});

it('sees that an etcd member has moved, whatever else is wrong with its certificate', async () => {
  const dir = await newCluster({ nodes: [{ ...CONTROL_PLANE, addresses: ['10.0.0.1'] }] });
  fs.rmSync(join(dir, 'nodes/cp-1/pki/etcd/peer.key'));
  editCluster(dir, ({ nodes }) => (nodes[0].addresses = ['10.0.0.9']));
  expect(stepsIn(await apply({ dir }), 'manual')).toMatchObject([{ code: 'move-etcd-member' }]);
});
