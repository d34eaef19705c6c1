apiVersion: v1
kind: Secret
type: kubernetes.io/tls
metadata:
  name: ${name}
  namespace: ${namespace}
data:
  tls.crt: ${certificate}
  tls.key: ${key}
  ca.crt: ${authority}
