import * as fs from 'node:fs';
import { join } from 'node:path';
import { findProgram } from '../scripts/programs.js';
import { checkChain, folder, timed } from './measure.js';

/** Runs one phase for a node whose files go to `dir`, and gives its time. */
function phase(args, { dir, name = 'cp-0', algorithm }) {
  const documents = [
    {
      kind: 'InitConfiguration',
      nodeRegistration: { name, criSocket: 'unix:///none' },
      localAPIEndpoint: { advertiseAddress: '192.0.2.10' },
    },
    {
      kind: 'ClusterConfiguration',
      kubernetesVersion: 'v1.34.3',
      certificatesDir: join(dir, 'pki'),
      encryptionAlgorithm: algorithm,
    },
  ];
  const config = join(dir, 'kubeadm.yaml');
  fs.writeFileSync(
    config,
    documents
      .map((each) => JSON.stringify({ apiVersion: 'kubeadm.k8s.io/v1beta4', ...each }))
      .join('\n---\n'),
  );
  const out = args[0] === 'kubeconfig' ? [`--kubeconfig-dir=${dir}`] : [];
  return timed(findProgram('kubeadm'), ['init', 'phase', ...args, `--config=${config}`, ...out]).ms;
}

/** The time for kubeadm to make a cluster's credentials. Copying the CAs about is not counted. */
export function kubeadmCluster({ controlPlanes = 1, workers = 0, algorithm } = {}) {
  const first = folder();
  let ms = 0;
  for (let i = 0; i < controlPlanes + workers; i++) {
    const node = { dir: i === 0 ? first : folder(), name: `node-${i}`, algorithm };
    const filter = (path) => /\/(pki|etcd|(front-proxy-)?ca\.\w+|sa\.\w+)$/.test(path);
    if (i > 0) fs.cpSync(join(first, 'pki'), join(node.dir, 'pki'), { recursive: true, filter });
    if (i < controlPlanes) ms += phase(['certs', 'all'], node);
    ms += phase(['kubeconfig', i < controlPlanes ? 'all' : 'kubelet'], node);
  }
  checkChain(join(first, 'pki/ca.crt'), join(first, 'pki/apiserver.crt'));
  return ms;
}
