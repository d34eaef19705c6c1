import { existsSync, statSync } from 'node:fs';
import { basename, dirname, join } from 'node:path';
import * as v from 'valibot';
import { httpsUrl } from '../../cluster/config/values.ts';
import { API_PORT } from '../../kubernetes/ports.ts';
import { isRecord, unique } from '../../support/collections.ts';
import { PkiError } from '../../support/errors.ts';
import { readText } from '../../support/files.ts';
import { option } from '../../support/wording.ts';
import { validate } from '../../yaml/validate.ts';
import { parseDocuments } from '../../yaml/read.ts';
import { KUBEADM } from '../../distributions/kubeadm.ts';

/** The settings of a kubeadm configuration that cluster.yaml also has. */
export interface KubeadmSettings {
  settings: Record<string, unknown>;
  node: { name?: string; address?: string; hasEtcd: boolean; extraSANs: string[] };
  certificatesDir: string;
}

const text = v.nullish(v.string());
const names = v.nullish(v.array(v.string()), []);
// A mapping up to v1beta3, a list from v1beta4.
const extraArgs = v.nullish(
  v.union([
    v.array(v.looseObject({ name: v.string(), value: v.string() })),
    v.pipe(
      v.record(v.string(), v.string()),
      v.transform((args) => Object.entries(args).map(([name, value]) => ({ name, value }))),
    ),
  ]),
  [],
);
const clusterSchema = v.looseObject({
  clusterName: text,
  controlPlaneEndpoint: text,
  certificatesDir: text,
  encryptionAlgorithm: text,
  certificateValidityPeriod: text,
  caCertificateValidityPeriod: text,
  networking: v.nullish(v.looseObject({ serviceSubnet: text, dnsDomain: text }), {}),
  apiServer: v.nullish(v.looseObject({ certSANs: names, extraArgs }), {}),
  etcd: v.nullish(
    v.looseObject({
      external: v.nullish(v.unknown()),
      local: v.nullish(v.looseObject({ serverCertSANs: names, peerCertSANs: names }), {}),
    }),
    {},
  ),
});
const initSchema = v.looseObject({
  nodeRegistration: v.nullish(v.looseObject({ name: text }), {}),
  localAPIEndpoint: v.nullish(
    v.looseObject({ advertiseAddress: text, bindPort: v.nullish(v.number()) }),
    {},
  ),
});

/** `undefined` if `path` is not a kubeadm configuration. */
export function readKubeadmSettings(path: string): KubeadmSettings | undefined {
  const content = statSync(path, { throwIfNoEntry: false })?.isFile() ? readText(path) : '';
  if (!content.includes('kubeadm.k8s.io/')) return undefined;
  const documents = parseDocuments(content, path, 'kubernetes');
  const read = <S extends v.GenericSchema>(kind: string, schema: S): v.InferOutput<S> => {
    const document = documents.find(({ value }) => isRecord(value) && value.kind === kind);
    return validate(schema, document ?? { value: {}, locate: () => path }, 'INVALID_CONFIG');
  };
  const cluster = read('ClusterConfiguration', clusterSchema);
  const { nodeRegistration, localAPIEndpoint } = read('InitConfiguration', initSchema);
  const { advertiseAddress, bindPort } = localAPIEndpoint;
  const { apiServer, networking, etcd } = cluster;
  const issuers = apiServer.extraArgs
    .filter(({ name }) => name === 'service-account-issuer')
    .map(({ value }) => value);
  const local = advertiseAddress && httpsUrl(advertiseAddress, bindPort || API_PORT);
  return {
    certificatesDir: cluster.certificatesDir || `${KUBEADM.configDir}/pki`,
    node: {
      name: nodeRegistration.name || undefined,
      address: advertiseAddress || undefined,
      hasEtcd: !etcd.external,
      extraSANs: unique([...etcd.local.serverCertSANs, ...etcd.local.peerCertSANs]),
    },
    settings: {
      name: cluster.clusterName,
      endpoint: cluster.controlPlaneEndpoint || local,
      serviceCIDR: networking.serviceSubnet?.split(','),
      dnsDomain: networking.dnsDomain,
      extraSANs: apiServer.certSANs,
      keyAlgorithm: cluster.encryptionAlgorithm?.toLowerCase() || 'rsa-2048',
      expiry: cluster.certificateValidityPeriod,
      caExpiry: cluster.caCertificateValidityPeriod,
      serviceAccount: issuers.length > 0 ? { issuer: issuers } : undefined,
      nodeCAKeys: 'all',
    },
  };
}

/** The folder of the PKI that the configuration names, if that has been made. */
export function existingPkiFolders(
  { certificatesDir }: KubeadmSettings,
  rootfs: string = '',
): string[] {
  const folder = join(rootfs, certificatesDir);
  if (!existsSync(join(folder, 'ca.crt'))) return [];
  return [basename(folder) === 'pki' ? dirname(folder) : folder];
}

/** The configuration's own node, as cluster.yaml lists one. */
export function firstNode({ node }: KubeadmSettings): object {
  if (!node.address) {
    throw new PkiError(
      'INVALID_CONFIG',
      'the kubeadm configuration gives no localAPIEndpoint.advertiseAddress',
      { hint: `name the nodes too: ${option('nodes', 'NAME=ADDR')}` },
    );
  }
  return {
    name: node.name ?? 'cp-1',
    addresses: [node.address],
    roles: node.hasEtcd ? ['control-plane', 'etcd'] : ['control-plane'],
    extraSANs: node.extraSANs.length > 0 ? node.extraSANs : undefined,
    runner: 'static-pods',
  };
}
