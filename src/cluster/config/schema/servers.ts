import * as v from 'valibot';
import { mapping } from '../../../yaml/validate.ts';
import {
  choice,
  uniqueList,
  nonEmptyList,
  hosts,
  label,
  lifetime,
  list,
  objectName,
  optional,
  anyMapping,
  withDefault,
  required,
  text,
  url,
  urlPath,
  wholeNumber,
} from './fields.ts';

const admissionWebhookEntries = {
  name: required(
    'A name of three or more parts, such as pods.policy.example.com.',
    v.pipe(objectName, v.regex(/\..*\./, 'needs three parts, as in pods.policy.example.com')),
  ),
  path: optional('The path that the API server calls.', urlPath),
  rules: required('The requests that it sees, as in Kubernetes.', nonEmptyList(anyMapping)),
  failurePolicy: optional('When it cannot be reached. Default: Fail.', choice(['Fail', 'Ignore'])),
  matchPolicy: optional('As in Kubernetes.', choice(['Exact', 'Equivalent'])),
  matchConditions: optional('As in Kubernetes.', list(anyMapping)),
  namespaceSelector: optional('As in Kubernetes.', anyMapping),
  objectSelector: optional('As in Kubernetes.', anyMapping),
  sideEffects: withDefault('As in Kubernetes.', choice(['None', 'NoneOnDryRun']), 'None'),
  timeoutSeconds: optional('As in Kubernetes.', wholeNumber(1, 30)),
  admissionReviewVersions: withDefault('As in Kubernetes.', nonEmptyList(text), ['v1']),
};
const mutatingSchema = mapping({
  ...admissionWebhookEntries,
  reinvocationPolicy: optional('As in Kubernetes.', choice(['Never', 'IfNeeded'])),
});

const apiServiceSchema = mapping({
  group: required('The API group that it serves.', objectName),
  version: required('Such as v1beta1.', label),
  groupPriorityMinimum: withDefault('As in Kubernetes.', wholeNumber(1, 20_000), 1000),
  versionPriority: withDefault('As in Kubernetes.', wholeNumber(1, 1000), 15),
});

const webhookName = ({ name }: { name: string }): string => name;

const settingsSchema = mapping({
  name: required('The name of its Service, or any name if it is outside the cluster.', label),
  namespace: optional('The namespace of its Service and its Secret.', label),
  port: optional('The port of its Service. Default: 443.', wholeNumber(1, 65_535)),
  url: optional('Where the API server reaches it, in place of a Service.', url),
  extraSANs: withDefault('More names and addresses for its certificate.', hosts, []),
  expiry: optional("The certificate's lifetime. Default: the cluster's.", lifetime),
  secretName: optional('The name of its Secret. Default: NAME-tls.', objectName),
  validatingWebhooks: withDefault(
    'Its validating admission webhooks.',
    uniqueList(mapping(admissionWebhookEntries), webhookName),
    [],
  ),
  mutatingWebhooks: withDefault(
    'Its mutating admission webhooks.',
    uniqueList(mutatingSchema, webhookName),
    [],
  ),
  apiServices: withDefault(
    'The APIs that it serves through the API server.',
    list(apiServiceSchema),
    [],
  ),
});
export type ServerConfig = v.InferOutput<typeof settingsSchema>;

/** Names a server's files and objects. */
export const serverId = ({ name, namespace }: ServerConfig): string =>
  namespace ? `${name}.${namespace}` : name;

export const serverSecretName = ({ name, secretName }: ServerConfig): string =>
  secretName ?? `${name}-tls`;

const serverSchema = v.pipe(
  settingsSchema,
  v.check(
    (server) => Boolean(server.namespace ?? server.url),
    'needs a namespace, or if it runs outside the cluster, a url',
  ),
  v.check(
    (server) => Boolean(server.namespace) || (!server.secretName && !server.apiServices.length),
    'needs a namespace for its secretName or apiServices',
  ),
  v.check((server) => !server.url || !server.port, 'has a url, so its port belongs there'),
  v.check(
    (server) => serverId(server) !== 'kubernetes.default',
    'is the API server itself, for which it could then pass',
  ),
);

export const serversSchema = v.pipe(
  uniqueList(serverSchema, serverId),
  v.check((servers) => {
    const secrets = servers.map((server) => `${server.namespace}/${serverSecretName(server)}`);
    return new Set(secrets).size === secrets.length;
  }, 'two servers have the same secretName'),
);
