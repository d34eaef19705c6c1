apiVersion: v1
kind: ${kind}
metadata:
  name: pki
  namespace: ${namespace}
spec: ${spec}
