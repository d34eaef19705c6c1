import * as v from 'valibot';
import { type ComponentName, COMPONENTS, NODE_ROLES } from '../../kubernetes/components.ts';
import { mapping } from '../../yaml/validate.ts';
import { bindingSchema, rolesSchema, userSchema } from './schema/access.ts';
import { admissionSchema } from './schema/admission.ts';
import { authenticationSchema } from './schema/authentication.ts';
import { authorizationSchema } from './schema/authorization.ts';
import { encryptionSchema } from './schema/encryption.ts';
import {
  choice,
  filledList,
  hosts,
  lifetime,
  list,
  optional,
  parsed,
  preset,
  required,
  text,
} from './schema/fields.ts';
import { namespacesSchema } from './schema/namespaces.ts';
import { serversSchema } from './schema/servers.ts';
import { parseAddress, parseCidr, parseDomainName, parseEndpoint } from './values.ts';

export const CLUSTER_KEY_ALGORITHMS = [
  'ecdsa-p256',
  'ecdsa-p384',
  'rsa-2048',
  'rsa-3072',
  'rsa-4096',
] as const;

const keyAlgorithm = choice(CLUSTER_KEY_ALGORITHMS);

/** An optional mapping from a node's components to a name, such as that of a systemd unit. */
const byComponent = (description: string, pattern: RegExp, example: string) => {
  const name = v.pipe(v.string(), v.regex(pattern, `must be a name such as ${example}`));
  const entries = COMPONENTS.map((component) => [component, v.optional(name)]);
  const names = Object.fromEntries(entries) as Record<
    ComponentName,
    v.OptionalSchema<typeof name, undefined>
  >;
  return optional(description, mapping(names));
};

const nodeSchema = mapping({
  name: required("The kubelet's name for the node.", parsed(parseDomainName)),
  addresses: preset('Its IP addresses and host names.', list(parsed(parseAddress)), []),
  roles: preset('What it runs.', filledList(choice(NODE_ROLES)), ['worker']),
  join: preset(
    'Whether its kubelet is given a certificate, or a token to ask for one.',
    choice(['certificate', 'token']),
    'certificate',
  ),
  extraSANs: preset('More names for the serving certificates of this node.', hosts, []),
  runner: preset(
    'Whether its control plane runs as systemd units, or as static pods.',
    choice(['systemd', 'static-pods']),
    'systemd',
  ),
  units: byComponent(
    'The systemd unit of each component that has one, where it is not the usual one.',
    /^\w[\w:.@\\-]*$/,
    'etcd-member.service',
  ),
  manifests: byComponent(
    'The file in /etc/kubernetes/manifests of each static pod, where it is not the usual one.',
    /^[^./][^/]*$/,
    'etcd.manifest',
  ),
});

const serviceAccountSchema = mapping({
  issuer: optional(
    'The iss claim. Of a list, the first signs and all are accepted.',
    filledList(text),
  ),
  audiences: optional(
    'The audiences that the API server accepts. Default: the issuers.',
    filledList(text),
  ),
  keyAlgorithm: preset('Of the signing key.', keyAlgorithm, 'rsa-2048'),
});

export const clusterSchema = mapping({
  $schema: optional('The JSON Schema, for editors.', v.string()),
  name: optional('Names the entries in kubeconfigs. Default: a made-up, unique name.', text),
  endpoint: optional(
    'Where clients reach the API server. Required with several control planes.',
    parsed(parseEndpoint),
  ),
  serviceCIDR: preset(
    'The range of service addresses; two for dual stack.',
    list(parsed(parseCidr)),
    '10.96.0.0/12',
  ),
  dnsDomain: preset("The cluster's DNS domain.", parsed(parseDomainName), 'cluster.local'),
  extraSANs: preset('More names and addresses of the API server.', hosts, []),
  keyAlgorithm: preset('Of new keys.', keyAlgorithm, 'ecdsa-p256'),
  expiry: preset('The lifetime of certificates, such as 90d.', lifetime, '1y'),
  caExpiry: preset('The lifetime of new CAs.', lifetime, '10y'),
  serviceAccount: preset('Service-account tokens.', serviceAccountSchema, {}),
  nodeCAKeys: preset(
    'The CA keys that control planes hold.',
    choice(['signer', 'all', 'none']),
    'signer',
  ),
  externalCA: preset('The keys of the CAs are kept elsewhere.', v.boolean(), false),
  nodes: required('The machines.', v.pipe(v.array(nodeSchema), v.nonEmpty('is empty'))),
  users: preset('People and programs with a certificate.', v.array(userSchema), []),
  roles: preset('Roles and ClusterRoles.', rolesSchema, []),
  bindings: preset('Roles for users, groups and service accounts.', v.array(bindingSchema), []),
  namespaces: preset('Namespaces, with their service accounts and limits.', namespacesSchema, []),
  authentication: preset('How callers prove who they are.', authenticationSchema, {}),
  authorization: preset('Who decides what they may do.', authorizationSchema, {}),
  admission: preset('Admission plugins.', admissionSchema, {}),
  servers: preset('Webhooks and aggregated servers that need a certificate.', serversSchema, []),
  encryption: v.optional(required('Encrypts Secrets in etcd.', encryptionSchema)),
});

export type NodeConfig = v.InferOutput<typeof nodeSchema>;
export type UserConfig = v.InferOutput<typeof userSchema>;
