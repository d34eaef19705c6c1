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
  nonEmptyList,
  hosts,
  lifetime,
  list,
  optional,
  parsed,
  withDefault,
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
const namePerComponent = (description: string, pattern: RegExp, example: string) => {
  const name = v.pipe(v.string(), v.regex(pattern, `must be a name such as ${example}`));
  const entries = COMPONENTS.map((component) => [
    component,
    v.pipe(v.optional(name), v.description(`The name for ${component}.`)),
  ]);
  const names = Object.fromEntries(entries) as Record<
    ComponentName,
    v.OptionalSchema<typeof name, undefined>
  >;
  return optional(description, mapping(names));
};

const nodeSchema = mapping({
  name: required("The kubelet's name for the node.", parsed(parseDomainName)),
  addresses: withDefault('Its IP addresses and host names.', list(parsed(parseAddress)), []),
  roles: withDefault('What it runs.', nonEmptyList(choice(NODE_ROLES)), ['worker']),
  join: withDefault(
    'Whether its kubelet is given a certificate, or a token to ask for one.',
    choice(['certificate', 'token']),
    'certificate',
  ),
  extraSANs: withDefault('More names for the serving certificates of this node.', hosts, []),
  runner: withDefault(
    'Whether its control plane runs as systemd units, or as static pods.',
    choice(['systemd', 'static-pods']),
    'systemd',
  ),
  units: namePerComponent(
    'The systemd unit of each component that has one, where it is not the usual one.',
    /^\w[\w:.@\\-]*$/,
    'etcd-member.service',
  ),
  manifests: namePerComponent(
    'The file in /etc/kubernetes/manifests of each static pod, where it is not the usual one.',
    /^[^./][^/]*$/,
    'etcd.manifest',
  ),
});

const serviceAccountSchema = mapping({
  issuer: optional(
    'The iss claim. Of a list, the first signs and all are accepted.',
    nonEmptyList(text),
  ),
  audiences: optional(
    'The audiences that the API server accepts. Default: the issuers.',
    nonEmptyList(text),
  ),
  keyAlgorithm: withDefault('Of the signing key.', keyAlgorithm, 'rsa-2048'),
});

export const clusterSchema = mapping({
  $schema: optional('The JSON Schema, for editors.', v.string()),
  name: optional('Names the entries in kubeconfigs. Default: a made-up, unique name.', text),
  endpoint: optional(
    'Where clients reach the API server. Required with several control planes.',
    parsed(parseEndpoint),
  ),
  serviceCIDR: withDefault(
    'The range of service addresses; two for dual stack.',
    list(parsed(parseCidr)),
    '10.96.0.0/12',
  ),
  dnsDomain: withDefault("The cluster's DNS domain.", parsed(parseDomainName), 'cluster.local'),
  extraSANs: withDefault('More names and addresses of the API server.', hosts, []),
  keyAlgorithm: withDefault('Of new keys.', keyAlgorithm, 'ecdsa-p256'),
  expiry: withDefault('The lifetime of certificates, such as 90d.', lifetime, '1y'),
  caExpiry: withDefault('The lifetime of new CAs.', lifetime, '10y'),
  serviceAccount: withDefault('Service-account tokens.', serviceAccountSchema, {}),
  nodeCAKeys: withDefault(
    'The CA keys that control planes hold.',
    choice(['signer', 'all', 'none']),
    'signer',
  ),
  externalCA: withDefault('The keys of the CAs are kept elsewhere.', v.boolean(), false),
  nodes: required('The machines.', v.pipe(v.array(nodeSchema), v.nonEmpty('is empty'))),
  users: withDefault('People and programs with a certificate.', v.array(userSchema), []),
  roles: withDefault('Roles and ClusterRoles.', rolesSchema, []),
  bindings: withDefault(
    'Roles for users, groups and service accounts.',
    v.array(bindingSchema),
    [],
  ),
  namespaces: withDefault(
    'Namespaces, with their service accounts and limits.',
    namespacesSchema,
    [],
  ),
  authentication: withDefault('How callers prove who they are.', authenticationSchema, {}),
  authorization: withDefault('Who decides what they may do.', authorizationSchema, {}),
  admission: withDefault('Admission plugins.', admissionSchema, {}),
  servers: withDefault(
    'Webhooks and aggregated servers that need a certificate.',
    serversSchema,
    [],
  ),
  encryption: v.optional(required('Encrypts Secrets in etcd.', encryptionSchema)),
});

export type NodeConfig = v.InferOutput<typeof nodeSchema>;
export type UserConfig = v.InferOutput<typeof userSchema>;
