import { KUBERNETES_DIR } from '../kubernetes/paths.ts';
import { KUBEADM_LAYOUT } from './kubeadm.ts';
import type { Distribution } from './model.ts';

/** Each component has its own unit, as in our bundles and in clusters that were built by hand. */
export const PLAIN_SYSTEMD = {
  name: 'systemd',
  configDir: KUBERNETES_DIR,
  credentialDirs: [KUBERNETES_DIR, '/etc/etcd', '/var/lib/kubernetes'],
  otherDirs: ['/etc/systemd', '/usr/lib/systemd', '/lib/systemd', '/var/lib/kube-proxy'],
  layout: KUBEADM_LAYOUT,
  etcdDataDir: '/var/lib/etcd',
  launch: (component) => ({ unit: component }),
  selfManaged: [],
} satisfies Distribution;
