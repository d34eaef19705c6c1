apiVersion: v1
kind: Namespace
metadata:
  name: ${name}
  labels: ${labels}
