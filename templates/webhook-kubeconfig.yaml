apiVersion: v1
kind: Config
clusters:
  - name: webhook
    cluster:
      server: ${server}
      certificate-authority-data: ${trust}
users:
  - name: kube-apiserver
    user:
      client-certificate: ${certificate}
      client-key: ${key}
contexts:
  - name: webhook
    context:
      cluster: webhook
      user: kube-apiserver
current-context: webhook
