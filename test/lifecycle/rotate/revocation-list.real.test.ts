import { join } from 'node:path';
import { expect, it } from 'vitest';
import { revoke, rotateCA } from '../../../src/index.ts';
import { newCluster } from '../../harness/cluster.ts';
import { startCluster } from '../../harness/control-plane.ts';
import { exec } from '../../harness/pki.ts';
import { describeWith, KUBERNETES, program } from '../../harness/programs.ts';
import { copyOf } from '../reissue/support.ts';

const CLIENT = 'nodes/cp-1/pki/etcd/healthcheck-client';

describeWith([...KUBERNETES, 'openssl'], "etcd's revocation list", () => {
  it('is signed by the CA that signs, and shuts a certificate out at every stage', async () => {
    const dir = await newCluster();
    const leaked = copyOf(dir);
    await revoke({ dir, certificates: [join(dir, `${CLIENT}.crt`)] });
    const earlier = copyOf(dir);

    for (const step of ['start', 'switch', 'finish']) {
      await rotateCA(step, { dir, issuer: 'etcd' });
      const signer = join(dir, step === 'start' ? 'ca/etcd/ca-next.crt' : 'ca/etcd/ca.crt');
      const verifies = async (ca) => {
        const list = ['-inform', 'DER', '-in', join(dir, 'nodes/cp-1/pki/etcd/ca.crl')];
        const { stderr } = await exec(program('openssl'), [
          'crl',
          ...list,
          '-CAfile',
          ca,
          '-noout',
        ]);
        return stderr.includes('verify OK');
      };
      expect(await verifies(join(leaked, 'ca/etcd/ca.crt')), step).toBe(step === 'start');
      expect(await verifies(signer), step).toBe(step !== 'start');

      const plane = await startCluster({ clusterDir: dir });
      const reads = async (folder) => {
        const [cert, key] = ['crt', 'key'].map((type) => join(folder, `${CLIENT}.${type}`));
        const pair = { ca: join(dir, 'ca/etcd/ca.crt'), cert, key };
        const args = ['--command-timeout=3s', 'get', 'x'];
        return (await plane.servers.etcd.etcdctl(pair, args)).code === 0;
      };
      // The old CA's other certificates work until finish, so the list alone refuses the leaked one.
      expect(await Promise.all([leaked, earlier, dir].map(reads)), step).toEqual([
        false,
        step !== 'finish',
        true,
      ]);
      await plane.stop();
    }
  });
});
