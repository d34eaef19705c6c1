// Folders on a node that Kubernetes itself defaults to, whichever distribution installed it.

export const KUBERNETES_DIR = '/etc/kubernetes';
export const KUBELET_DIR = '/var/lib/kubelet';
/** The default of the kubelet's `--cert-dir`. */
export const KUBELET_CERT_DIR = `${KUBELET_DIR}/pki`;
/** The links in that folder to the certificates that the kubelet renews by itself. */
export const KUBELET_CLIENT_LINK = 'kubelet-client-current.pem';
export const KUBELET_SERVER_LINK = 'kubelet-server-current.pem';
