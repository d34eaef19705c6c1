import type * as v from 'valibot';
import { unique } from '../../support/collections.ts';
import type { PkiError } from '../../support/errors.ts';
import { invalidValueError, type LocatedValue, validate } from '../../yaml/validate.ts';
import type { KeyPath } from '../../yaml/source.ts';
import { BUILT_IN_USERS } from '../layout.ts';
import { clusterSchema, type NodeConfig } from './schema.ts';
import type { NodeRole } from '../../kubernetes/components.ts';
import { caseInsensitiveUserFile } from './schema/access.ts';
import { httpsUrl } from './values.ts';
import { API_PORT } from '../../kubernetes/ports.ts';

type Settings = v.InferOutput<typeof clusterSchema>;

/** cluster.yaml, checked, with its defaults filled in and its durations in milliseconds. */
export interface ClusterConfig extends Omit<Settings, 'endpoint' | 'serviceAccount'> {
  endpoint: string;
  serviceAccount: Omit<Settings['serviceAccount'], 'issuer'> & {
    /** The issuer of new tokens. */
    issuer: string;
    /** Every accepted issuer, starting with `issuer`. */
    issuers: string[];
  };
}

type ConfigErrorFactory = (path: KeyPath, cause: string, hint?: string) => PkiError;

export function parseClusterConfig(source: LocatedValue): ClusterConfig {
  const settings = validate(clusterSchema, source, 'INVALID_CONFIG');
  const refuse: ConfigErrorFactory = (path, cause, hint) =>
    invalidValueError('INVALID_CONFIG', source, path, cause, hint);
  checkNodes(settings.nodes, refuse);
  checkUsers(settings, refuse);
  const families = new Set(settings.serviceCIDR.map((cidr) => cidr.includes(':')));
  if (families.size === 0 || families.size < settings.serviceCIDR.length) {
    throw refuse(['serviceCIDR'], 'must be one range, or an IPv4 and an IPv6 one');
  }
  const issuers = unique(
    settings.serviceAccount.issuer ?? [`https://kubernetes.default.svc.${settings.dnsDomain}`],
  );
  const clash = settings.authentication.oidc.findIndex(({ issuer }) => issuers.includes(issuer));
  if (clash >= 0) {
    throw refuse(['authentication', 'oidc', clash, 'issuer'], 'is the issuer of service accounts');
  }
  return {
    ...settings,
    endpoint: settings.endpoint ?? defaultEndpoint(settings, refuse),
    serviceAccount: { ...settings.serviceAccount, issuer: issuers[0]!, issuers },
  };
}

export function nodesWithRole({ nodes }: Pick<Settings, 'nodes'>, role: NodeRole): NodeConfig[] {
  return nodes.filter(({ roles }) => roles.includes(role));
}

/** Whether the controller manager has the CA's key, with which to answer kubelets' requests. */
export const controllerManagerHasCAKey = ({ nodeCAKeys, externalCA }: ClusterConfig): boolean =>
  nodeCAKeys !== 'none' && !externalCA;

/** Every node but one that runs etcd alone. */
export const hasKubelet = ({ roles }: NodeConfig): boolean => roles.some((role) => role !== 'etcd');

function checkNodes(nodes: NodeConfig[], refuse: ConfigErrorFactory): void {
  const names = new Set<string>();
  nodes.forEach((node, i) => {
    if (names.has(node.name)) {
      const hint = 'the kubelet lowercases its name, so letter case does not tell two nodes apart';
      throw refuse(['nodes', i, 'name'], `the node "${node.name}" is listed twice`, hint);
    }
    names.add(node.name);
    if (node.addresses.length === 0 && node.roles.some((role) => role !== 'worker')) {
      throw refuse(['nodes', i, 'addresses'], 'is required for a control plane or an etcd member');
    }
    if (node.join === 'token' && !hasKubelet(node)) {
      throw refuse(['nodes', i, 'join'], 'a node that runs etcd alone has no kubelet to join with');
    }
  });
}

function checkUsers({ users }: Settings, refuse: ConfigErrorFactory): void {
  const owners = new Map(
    BUILT_IN_USERS.map((name) => [caseInsensitiveUserFile(name), `the built-in user "${name}"`]),
  );
  users.forEach(({ name }, i) => {
    const owner = owners.get(caseInsensitiveUserFile(name));
    if (owner) throw refuse(['users', i, 'name'], `"${name}" is taken by ${owner}`);
    owners.set(caseInsensitiveUserFile(name), `the earlier user "${name}"`);
  });
}

function defaultEndpoint(settings: Settings, refuse: ConfigErrorFactory): string {
  const [first, second] = nodesWithRole(settings, 'control-plane');
  if (!first) {
    throw refuse(
      ['nodes'],
      'no node is a control plane',
      'give one "roles: [control-plane, etcd]"',
    );
  }
  if (second) {
    const hint = "set it to the load balancer's address, such as https://api.example.com:6443";
    throw refuse(['endpoint'], 'is required with several control planes', hint);
  }
  return httpsUrl(first.addresses[0]!, API_PORT);
}
