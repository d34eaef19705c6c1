import { basename, dirname } from 'node:path';
import { KUBEADM } from './kubeadm.ts';
import type { Distribution } from './model.ts';

/** It runs kubeadm on its node, with the certificates in a folder of its own. */
export const MINIKUBE: Distribution = {
  name: 'minikube',
  configDir: KUBEADM.configDir,
  credentialDirs: ['/var/lib/minikube/certs'],
  otherDirs: ['/var/lib/minikube'],
  manifestDir: KUBEADM.manifestDir,
  launch: KUBEADM.launch,
  selfManaged: KUBEADM.selfManaged,
  authoritySubjects: { cluster: /^minikubeCA$/i, 'front-proxy': /proxyClientCA/i },
  // On the user's machine, the CAs lie two folders above each profile's certificates.
  authorityDirFor: (folder) =>
    basename(dirname(folder)) === 'profiles' ? dirname(dirname(folder)) : undefined,
};
