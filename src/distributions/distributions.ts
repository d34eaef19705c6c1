import { KUBEADM } from './kubeadm.ts';
import { MINIKUBE } from './minikube.ts';
import type { Distribution } from './model.ts';
import { PLAIN_SYSTEMD } from './systemd.ts';

/** If a node's files match several distributions, the first one is used. */
export const DISTRIBUTIONS: Distribution[] = [KUBEADM, PLAIN_SYSTEMD, MINIKUBE];
