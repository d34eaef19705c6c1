import { randomInt } from 'node:crypto';
import { once } from 'node:events';
import { connect, createServer } from 'node:net';
import { pipeline } from 'node:stream';
import { createServer as createTlsServer } from 'node:tls';
import { expect, it, onTestFinished } from 'vitest';
import { findEndpoints } from '../../src/doctor/live.ts';
import { readDoctorContext } from '../../src/doctor/context.ts';
import { readInventory } from '../../src/inventory/inventory.ts';
import { CONTROL_PLANE, newCluster } from '../harness/cluster.ts';
import { startCluster } from '../harness/control-plane.ts';
import { describeWith, KUBERNETES } from '../harness/programs.ts';
import { patient } from './patients.ts';

// A cluster folder's ports are fixed, so its node gets a loopback address of its own.
const address = `127.${randomInt(1, 255)}.${randomInt(255)}.${randomInt(1, 255)}`;

async function listen(server, port) {
  await once(server.listen(port, address), 'listening');
  onTestFinished(() => void server.close());
  return `https://${address}:${port}`;
}

const forwardTo = ({ url }) =>
  createServer((client) =>
    pipeline(client, connect(new URL(url).port, '127.0.0.1'), client, () => {}),
  );

describeWith(KUBERNETES, '--live on a cluster folder', () => {
  it('names the servers that still serve what a renewal replaced', async () => {
    const clusterDir = await newCluster({ nodes: [{ ...CONTROL_PLANE, addresses: [address] }] });
    const { servers } = await startCluster({ clusterDir });
    // The servers read the original, and the renewal changes a copy.
    const p = patient(clusterDir);
    const [cert, key] = ['crt', 'key'].map((type) => p.read(`nodes/cp-1/pki/kubelet.${type}`));
    const urls = [
      await listen(forwardTo(servers.etcd), 2379),
      await listen(forwardTo(servers['kube-apiserver']), 6443),
      await listen(createTlsServer({ cert, key }), 10250),
    ];
    const { paths } = p;
    const scene = await readDoctorContext(await readInventory(paths), { now: new Date(), paths });
    expect(findEndpoints(scene).map(({ url }) => url)).toEqual(urls);

    expect(await p.examine({ live: true })).toEqual([]);
    await p.sh('pki renew --all');
    expect(await p.examine({ live: true })).toMatchObject(
      ['etcd/server', 'apiserver', 'kubelet'].map((name) => ({
        rule: 'live-differs',
        path: p.at(`nodes/cp-1/pki/${name}.crt`),
        fix: expect.stringContaining('pki export node cp-1'),
      })),
    );
  });
});
