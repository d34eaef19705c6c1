import { KUBEADM } from './kubeadm.ts';
import { MINIKUBE } from './minikube.ts';
import type { Distribution, SelfManagedFile } from './model.ts';
import { PLAIN_SYSTEMD } from './systemd.ts';

/** If a node's files match several distributions, the first one is used. */
export const DISTRIBUTIONS: Distribution[] = [KUBEADM, PLAIN_SYSTEMD, MINIKUBE];

/** A cluster folder does not know what installed a node, so any of these may be on one. */
export const SELF_MANAGED_FILES: SelfManagedFile[] = DISTRIBUTIONS.flatMap(
  ({ selfManaged }) => selfManaged,
);
