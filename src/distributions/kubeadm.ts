import type { ComponentName } from '../kubernetes/components.ts';
import { fileFlag, usualFile } from '../kubernetes/file-flags.ts';
import {
  KUBELET_CERT_DIR,
  KUBELET_CLIENT_LINK,
  KUBELET_DIR,
  KUBERNETES_DIR,
} from '../kubernetes/paths.ts';
import type { Distribution, FileLayout } from './model.ts';

const usualFiles = (component: ComponentName, ...flags: string[]): string[] =>
  flags.map((flag) => usualFile(component, flag));

/** The file names from `FILE_FLAGS`. Our own bundles use them too. */
export const KUBEADM_LAYOUT: FileLayout = {
  markerFiles: {
    etcd: usualFiles('etcd', 'cert-file', 'peer-cert-file'),
    'kube-apiserver': usualFiles('kube-apiserver', 'tls-cert-file'),
    'kube-controller-manager': usualFiles('kube-controller-manager', 'kubeconfig'),
    'kube-scheduler': usualFiles('kube-scheduler', 'kubeconfig'),
    kubelet: usualFiles('kubelet', 'kubeconfig', 'bootstrap-kubeconfig', 'tls-cert-file'),
    'kube-proxy': usualFiles('kube-proxy', 'kubeconfig'),
  },
  filesFor(component, flag) {
    const row = fileFlag(component, flag);
    return [row?.preferredFile, row?.file].filter((file) => file !== undefined);
  },
};

export const KUBEADM = {
  name: 'kubeadm',
  configDir: KUBERNETES_DIR,
  credentialDirs: [KUBERNETES_DIR, KUBELET_CERT_DIR],
  otherDirs: [KUBELET_DIR, '/etc/default', '/etc/sysconfig'],
  layout: KUBEADM_LAYOUT,
  manifestDir: `${KUBERNETES_DIR}/manifests`,
  kubeletConfig: `${KUBELET_DIR}/config.yaml`,
  launch: (component) =>
    component === 'kubelet' || component === 'kube-proxy' ? { unit: component } : 'static-pod',
  selfManaged: [
    {
      file: usualFile('kubelet', 'kubeconfig'),
      credential: `${KUBELET_CERT_DIR}/${KUBELET_CLIENT_LINK}`,
    },
  ],
  authoritySubjects: { cluster: /^kubernetes(-ca)?$/i },
} satisfies Distribution;
