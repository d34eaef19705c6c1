import * as fs from 'node:fs';
import { join } from 'node:path';
import { expect, it } from 'vitest';
import { apply, renew, revoke } from '../../../src/index.ts';
import { CONTROL_PLANE, editCluster, newCluster } from '../../harness/cluster.ts';
import { startCluster } from '../../harness/control-plane.ts';
import { tempDir } from '../../harness/pki.ts';
import { describeWith, KUBERNETES } from '../../harness/programs.ts';

describeWith(KUBERNETES, 'etcd', () => {
  it('refuses every certificate on a revoked key, and those of a removed member', async () => {
    const second = { name: 'cp-2', addresses: ['127.0.0.2'], roles: ['etcd'] };
    const dir = await newCluster({ nodes: [CONTROL_PLANE, second] });
    const copies = [tempDir(), tempDir()];
    for (const copy of copies) {
      fs.cpSync(join(dir, 'nodes'), copy, { recursive: true });
      await renew({ dir, all: true });
    }
    const client = 'cp-1/pki/etcd/healthcheck-client';
    await revoke({ dir, certificates: [join(copies[0], `${client}.crt`)] });
    editCluster(dir, ({ nodes }) => nodes.pop());
    await apply({ dir });

    const plane = await startCluster({ clusterDir: dir });
    const reads = async (stem) => {
      const pair = { ca: join(dir, 'ca/etcd/ca.crt'), cert: `${stem}.crt`, key: `${stem}.key` };
      const { code } = await plane.servers.etcd.etcdctl(pair, ['--command-timeout=3s', 'get', 'x']);
      return code === 0;
    };
    const shutOut = copies.flatMap((copy) => [
      join(copy, client),
      join(copy, 'cp-2/pki/etcd/peer'),
    ]);
    expect(await Promise.all(shutOut.map(reads))).toEqual([false, false, false, false]);
    // An old certificate on a key that was not revoked shows that age is not the cause.
    expect(await reads(join(copies[0], 'cp-1/pki/apiserver-etcd-client'))).toBe(true);
    expect(await reads(join(dir, 'nodes', client))).toBe(true);
    await plane.stop();
  });
});
