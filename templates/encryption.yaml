apiVersion: apiserver.config.k8s.io/v1
kind: EncryptionConfiguration
resources:
  - resources: ${resources}
    providers:
      - ${provider}
      # Reads what was stored before there was a key.
      - identity: {}
