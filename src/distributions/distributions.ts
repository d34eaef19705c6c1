import { KUBEADM } from './kubeadm.ts';
import { MINIKUBE } from './minikube.ts';
import type { Distribution } from './model.ts';
import { PLAIN_SYSTEMD } from './systemd.ts';

/** Where the files fit more than one, the first counts. */
export const DISTRIBUTIONS: Distribution[] = [KUBEADM, PLAIN_SYSTEMD, MINIKUBE];
