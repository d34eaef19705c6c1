apiVersion: v1
kind: Secret
metadata:
  name: ${name}
  namespace: ${namespace}
type: kubernetes.io/tls
data:
  tls.crt: ${certificate}
  tls.key: ${key}
  ca.crt: ${caBundle}
