import { join } from 'node:path';
import { pkiOk, tempDir } from '../harness/pki.ts';

export const CONTROL_PLANE = {
  name: 'cp-1',
  addresses: ['127.0.0.1'],
  roles: ['control-plane', 'etcd'],
};

/** A folder `cwd` in which `pki init` has made `dir`, the default cluster folder, from `config`. */
export async function makeCluster(config = {}) {
  const yaml = JSON.stringify({ nodes: [CONTROL_PLANE], ...config });
  const cwd = tempDir({ 'cluster/cluster.yaml': yaml });
  await pkiOk(['init'], { cwd });
  return { cwd, dir: join(cwd, 'cluster') };
}
