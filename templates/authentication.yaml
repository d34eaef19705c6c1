apiVersion: apiserver.config.k8s.io/v1beta1
kind: AuthenticationConfiguration
anonymous:
  enabled: ${anonymous}
  conditions: ${conditions}
jwt: ${jwt}
