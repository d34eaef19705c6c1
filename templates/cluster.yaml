# What this cluster's credentials should be. After a change, run: pki apply

# Names the entries in kubeconfigs. Without it, a unique name is made up.
name: prod

# Where clients reach the API server. Required with several control planes.
endpoint: https://api.prod.example:6443

# roles: control-plane, etcd, worker (the default).
# join: certificate (the default), or token for TLS bootstrap.
# runner: systemd (the default), or static-pods as with kubeadm.
nodes: []

# Each gets users/NAME.conf; pki user add writes them here.
# users:
#   - { name: dodo, groups: [dev] }
# bindings:
#   - { groups: [dev], clusterRole: view, namespace: default }

# Encrypts Secrets in etcd.
# encryption: true

# More names and addresses of the API server.
# extraSANs: [203.0.113.7]

# The defaults:
# serviceCIDR: 10.96.0.0/12 # or a list, for dual stack
# dnsDomain: cluster.local
# keyAlgorithm: ecdsa-p256 # ecdsa-p384, rsa-2048, rsa-3072, rsa-4096
# expiry: 1y
# caExpiry: 10y
# nodeCAKeys: signer # CA keys on control planes: signer, all (for kubeadm), none
# serviceAccount:
#   issuer: https://kubernetes.default.svc.cluster.local
#   keyAlgorithm: rsa-2048

# For roles, namespaces, authentication, authorization, admission and servers,
# see docs/cluster-yaml.md in the kube-pki package.
