import * as v from 'valibot';
import { mapping } from '../../../yaml/validate.ts';
import {
  choice,
  distinct,
  filledList,
  hosts,
  label,
  lifetime,
  list,
  objectName,
  optional,
  passedThrough,
  preset,
  required,
  text,
  url,
  urlPath,
  wholeNumber,
} from './fields.ts';

const webhookEntries = {
  name: required(
    'A name of three or more parts, such as pods.policy.example.com.',
    v.pipe(objectName, v.regex(/\..*\./, 'needs three parts, as in pods.policy.example.com')),
  ),
  path: optional('The path that the API server calls.', urlPath),
  rules: required('The requests that it sees, as in Kubernetes.', filledList(passedThrough)),
  failurePolicy: optional('When it cannot be reached. Default: Fail.', choice(['Fail', 'Ignore'])),
  matchPolicy: optional('As in Kubernetes.', choice(['Exact', 'Equivalent'])),
  matchConditions: optional('As in Kubernetes.', list(passedThrough)),
  namespaceSelector: optional('As in Kubernetes.', passedThrough),
  objectSelector: optional('As in Kubernetes.', passedThrough),
  sideEffects: preset('As in Kubernetes.', choice(['None', 'NoneOnDryRun']), 'None'),
  timeoutSeconds: optional('As in Kubernetes.', wholeNumber(1, 30)),
  admissionReviewVersions: preset('As in Kubernetes.', filledList(text), ['v1']),
};
const mutatingSchema = mapping({
  ...webhookEntries,
  reinvocationPolicy: optional('As in Kubernetes.', choice(['Never', 'IfNeeded'])),
});

const apiServiceSchema = mapping({
  group: required('The API group that it serves.', objectName),
  version: required('Such as v1beta1.', label),
  groupPriorityMinimum: preset('As in Kubernetes.', wholeNumber(1, 20_000), 1000),
  versionPriority: preset('As in Kubernetes.', wholeNumber(1, 1000), 15),
});

const nameOf = ({ name }: { name: string }): string => name;

const settingsSchema = mapping({
  name: required('The name of its Service, or any name if it is outside the cluster.', label),
  namespace: optional('The namespace of its Service and its Secret.', label),
  port: optional('The port of its Service. Default: 443.', wholeNumber(1, 65_535)),
  url: optional('Where the API server reaches it, in place of a Service.', url),
  extraSANs: preset('More names and addresses for its certificate.', hosts, []),
  expiry: optional("The certificate's lifetime. Default: the cluster's.", lifetime),
  secretName: optional('The name of its Secret. Default: NAME-tls.', objectName),
  validatingWebhooks: preset(
    'Its validating admission webhooks.',
    distinct(mapping(webhookEntries), nameOf),
    [],
  ),
  mutatingWebhooks: preset(
    'Its mutating admission webhooks.',
    distinct(mutatingSchema, nameOf),
    [],
  ),
  apiServices: preset(
    'The APIs that it serves through the API server.',
    list(apiServiceSchema),
    [],
  ),
});
export type ServerConfig = v.InferOutput<typeof settingsSchema>;

/** Names a server's files and objects. */
export const serverId = ({ name, namespace }: ServerConfig): string =>
  namespace ? `${name}.${namespace}` : name;

export const secretNameOf = ({ name, secretName }: ServerConfig): string =>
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
  distinct(serverSchema, serverId),
  v.check((servers) => {
    const secrets = servers.map((server) => `${server.namespace}/${secretNameOf(server)}`);
    return new Set(secrets).size === secrets.length;
  }, 'two servers have the same secretName'),
);
