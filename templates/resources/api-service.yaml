apiVersion: apiregistration.k8s.io/v1
kind: APIService
metadata:
  name: ${name}
spec: ${spec}
