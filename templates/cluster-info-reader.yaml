apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: pki:cluster-info
  namespace: kube-public
rules:
  - apiGroups: ['']
    resources: [configmaps]
    resourceNames: [cluster-info]
    verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: pki:cluster-info
  namespace: kube-public
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: pki:cluster-info
subjects:
  - apiGroup: rbac.authorization.k8s.io
    kind: User
    name: system:anonymous
