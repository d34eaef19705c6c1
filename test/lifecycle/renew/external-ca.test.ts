import * as fs from 'node:fs';
import { join } from 'node:path';
import { expect, it } from 'vitest';
import { apply } from '../../../src/operations/apply.ts';
import { editCluster } from '../../harness/cluster.ts';
import { pki, pkiOk, tempDir } from '../../harness/pki.ts';
import { clusterFolder } from '../reissue/support.ts';

const [dir, keeper] = [await clusterFolder(), tempDir()];
editCluster(dir, (config) => (config.externalCA = true));
fs.copyFileSync(join(dir, 'ca/ca.key'), join(keeper, 'ca.key'));
for (const stem of ['ca', 'etcd/ca', 'front-proxy-ca']) fs.rmSync(join(dir, `ca/${stem}.key`));
await apply({ dir });

it.each(['credential', 'credential --print-kubeconfig', 'renew --all', 'rotate ca start'])(
  'with externalCA: true, %s names that as the cause, and no lost key',
  async (command) => {
    const { code, stdout, stderr } = await pki([...command.split(' '), '--dir', dir]);
    expect(code).not.toBe(0);
    expect(stdout + stderr).toContain('externalCA: true');
    expect(stdout + stderr).not.toContain('restore');
  },
);

it("the CA's keeper can still get a credential", async () => {
  const flags = ['--ca-cert', join(dir, 'ca/ca.crt'), '--ca-key', join(keeper, 'ca.key')];
  expect(await pkiOk(['credential', '--dir', dir, ...flags])).toContain('clientCertificateData');
});
