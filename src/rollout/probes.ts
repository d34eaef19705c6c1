import { posix } from 'node:path';
import type { ClusterConfig } from '../cluster/config/config.ts';
import type { NodeConfig } from '../cluster/config/schema.ts';
import { httpsUrl } from '../cluster/config/values.ts';
import { DEFAULT_INSTALL_DIR } from '../cluster/layout.ts';
import { apiServerPort } from '../cluster/server-urls.ts';
import type { RunningComponent } from '../inventory/model.ts';
import { flagValue } from '../kubernetes/flags.ts';
import type { ComponentName } from '../kubernetes/components.ts';
import { API_PORT, ETCD_PORT } from '../kubernetes/ports.ts';
import type { Probe } from './model.ts';

type ProbeFiles = Pick<Probe, 'ca' | 'certificate' | 'key'>;

const LOOPBACK = '127.0.0.1';

/** Every API server's certificate has the name `kubernetes`, but not all have a loopback address. */
const apiServerProbe = (address: string, port: number | string, files: ProbeFiles): Probe => ({
  url: `${httpsUrl('kubernetes', port)}/readyz`,
  address,
  ...files,
});

/** How to ask a server of a cluster folder's node whether it is ready. */
export function configuredProbe(
  config: ClusterConfig,
  node: NodeConfig,
  component: ComponentName,
): Probe | undefined {
  const files = (ca: string, client: string): ProbeFiles => {
    const inPki = (name: string): string => posix.join(DEFAULT_INSTALL_DIR, 'pki', name);
    return { ca: inPki(ca), certificate: inPki(`${client}.crt`), key: inPki(`${client}.key`) };
  };
  if (component === 'kube-apiserver')
    return apiServerProbe(
      LOOPBACK,
      apiServerPort(config, node),
      files('ca.crt', 'apiserver-kubelet-client'),
    );
  if (component !== 'etcd') return undefined;
  const url = `${httpsUrl(LOOPBACK, ETCD_PORT)}/health`;
  return { url, ...files('etcd/ca.crt', 'etcd/healthcheck-client') };
}

/**
 * Builds a readiness probe from a manifest or unit. Returns undefined if its flags say too little.
 */
export function detectProbe(component: RunningComponent): Probe | undefined {
  if (component.runBy === 'assumed') return undefined;
  const flag = (name: string): string | undefined => flagValue(component.flags, name);
  const files = (...flags: string[]): ProbeFiles | undefined => {
    const [ca, certificate, key] = flags.map((name) => pathOnNode(component, flag(name)));
    return ca && certificate && key ? { ca, certificate, key } : undefined;
  };
  if (component.name === 'kube-apiserver') {
    const client = files('client-ca-file', 'kubelet-client-certificate', 'kubelet-client-key');
    const bound = flag('bind-address') ?? '0.0.0.0';
    const address = ['0.0.0.0', '::'].includes(bound) ? LOOPBACK : bound;
    return client && apiServerProbe(address, flag('secure-port') ?? API_PORT, client);
  }
  // A member's peer certificate also works as a client certificate, if one CA is trusted for both.
  if (component.name !== 'etcd' || flag('peer-trusted-ca-file') !== flag('trusted-ca-file'))
    return undefined;
  const client = files('trusted-ca-file', 'peer-cert-file', 'peer-key-file');
  const urls = ['listen-client-urls', 'advertise-client-urls']
    .flatMap((name) => flag(name)?.split(',') ?? [])
    .filter((url) => url.startsWith('https://') && URL.canParse(url));
  const url = urls.find((each) => !['0.0.0.0', '[::]'].includes(new URL(each).hostname));
  return client && url ? { url: new URL('/health', url).href, ...client } : undefined;
}

/** A static pod's flags name paths inside its container. */
function pathOnNode({ mounts }: RunningComponent, written: string | undefined): string | undefined {
  if (!written?.startsWith('/')) return undefined;
  const mount = mounts?.find(({ mountPath }) => `${written}/`.startsWith(`${mountPath}/`));
  return mount ? mount.hostPath + written.slice(mount.mountPath.length) : written;
}
