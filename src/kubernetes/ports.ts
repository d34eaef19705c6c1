// Where the components listen unless a flag says otherwise.

export const API_PORT = 6443;
export const ETCD_PORT = 2379;
export const ETCD_PEER_PORT = 2380;
export const KUBELET_PORT = 10250;
export const KUBELET_READ_ONLY_PORT = 10255;
