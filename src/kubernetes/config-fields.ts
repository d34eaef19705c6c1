import type { ComponentName } from './components.ts';
import { KUBELET_READ_ONLY_PORT } from './ports.ts';

const sameNames = (...flags: string[]): Record<string, string> =>
  Object.fromEntries(flags.map((flag) => [flag, flag]));

/** The field of a component's configuration file that stands for each flag that we read. */
export const CONFIG_FIELDS: Partial<Record<ComponentName, Record<string, string>>> = {
  etcd: {
    'cert-file': 'client-transport-security.cert-file',
    'key-file': 'client-transport-security.key-file',
    'trusted-ca-file': 'client-transport-security.trusted-ca-file',
    'client-cert-auth': 'client-transport-security.client-cert-auth',
    'peer-cert-file': 'peer-transport-security.cert-file',
    'peer-key-file': 'peer-transport-security.key-file',
    'peer-trusted-ca-file': 'peer-transport-security.trusted-ca-file',
    'peer-client-cert-auth': 'peer-transport-security.client-cert-auth',
    ...sameNames('listen-client-urls', 'advertise-client-urls', 'initial-advertise-peer-urls'),
  },
  'kube-scheduler': { kubeconfig: 'clientConnection.kubeconfig' },
  kubelet: {
    'tls-cert-file': 'tlsCertFile',
    'tls-private-key-file': 'tlsPrivateKeyFile',
    'rotate-certificates': 'rotateCertificates',
    'rotate-server-certificates': 'serverTLSBootstrap',
    'client-ca-file': 'authentication.x509.clientCAFile',
    'anonymous-auth': 'authentication.anonymous.enabled',
    'authentication-token-webhook': 'authentication.webhook.enabled',
    'authorization-mode': 'authorization.mode',
    'read-only-port': 'readOnlyPort',
    ...sameNames('port', 'address'),
  },
  'kube-proxy': { kubeconfig: 'clientConnection.kubeconfig' },
};

export const CONFIG_KINDS: ReadonlyMap<unknown, ComponentName> = new Map([
  ['KubeletConfiguration', 'kubelet'],
  ['KubeProxyConfiguration', 'kube-proxy'],
  ['KubeSchedulerConfiguration', 'kube-scheduler'],
]);

/** What a component's configuration file must say of itself. */
export const CONFIG_HEADERS: Partial<Record<ComponentName, string>> = {
  kubelet: 'apiVersion: kubelet.config.k8s.io/v1beta1 and kind: KubeletConfiguration',
  'kube-scheduler':
    'apiVersion: kubescheduler.config.k8s.io/v1 and kind: KubeSchedulerConfiguration',
};

/** The flag that names a component's configuration file. */
export const configFlag = (component: ComponentName): string =>
  component === 'etcd' ? 'config-file' : 'config';

/** A kubelet is open by default without `--config`, even with drop-ins, and closed with it. */
export const KUBELET_DEFAULTS: Record<string, { flags: string; file: string }> = {
  'anonymous-auth': { flags: 'true', file: 'false' },
  'authentication-token-webhook': { flags: 'false', file: 'true' },
  'authorization-mode': { flags: 'AlwaysAllow', file: 'Webhook' },
  'read-only-port': { flags: String(KUBELET_READ_ONLY_PORT), file: '0' },
  'rotate-certificates': { flags: 'false', file: 'false' },
  'rotate-server-certificates': { flags: 'false', file: 'false' },
};

/** The variable from which etcd takes a flag's value. */
export const etcdVariable = (flag: string): string =>
  `ETCD_${flag.toUpperCase().replaceAll('-', '_')}`;
