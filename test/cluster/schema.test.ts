import { describe, expect, test } from 'vitest';
import { parse, stringify } from 'yaml';
import { parseClusterConfig } from '../../src/cluster/config/config.ts';
import { clusterJsonSchema } from '../../src/cluster/config/json-schema.ts';
import { parseDocument } from '../../src/yaml/read.ts';
import { PROJECT, read } from '../harness/pki.ts';
import { BASE } from './folder.ts';

const NODES = 'nodes: [{ name: cp-1, addresses: 127.0.0.1, roles: control-plane }]';
const configOf = (text) => parseClusterConfig(parseDocument(`${NODES}\n${text}`, 'cluster.yaml'));
const grant = (text) => `bindings: [{ groups: dev, ${text} }]`;
const oidc = (issuer) => `{ issuer: ${issuer}, audiences: a }`;

function refusal(text) {
  try {
    return configOf(text);
  } catch ({ message, hint }) {
    return `${message} (${hint})`;
  }
}

test.each([
  [
    'admission: { enable: [PodSecurityPolicy] }',
    'admission.enable[0]: PodSecurityPolicy was removed from Kubernetes (its successor is PodSecurity',
  ],
  ['admission: { enable: podpreset }', 'successor is MutatingAdmissionWebhook'],
  ['admission: { configuration: { Initializers: {} } }', 'Initializers was removed'],
  ['admission: { enable: [AlwaysPullImage] }', 'did you mean "AlwaysPullImages"?'],
  ['admission: { enable: [EventRateLimit] }', 'needs its settings under admission.eventRateLimit'],
  ['admission: { enable: [ImagePolicyWebhook] }', 'under admission.imagePolicyWebhook'],
  ['admission: { disable: [NodeRestriction] }', 'NodeRestriction cannot be disabled'],
  ['admission: { enable: Priority, disable: Priority }', 'both enabled and disabled'],
  ['authorization: { order: [RBAC] }', 'order must name exactly Node, RBAC'],
  ['authorization: { order: [Node, RBAC, ABAC] }', 'order must name exactly Node, RBAC ('],
  ['authorization: { order: [Node, RBAC, AlwaysAllow] }', 'unknown value "AlwaysAllow"'],
  ['authorization: { abac: [{ resource: pods }] }', 'abac[0]: needs a user or a group'],
  ['authentication: { webhook: { url: "http://a" } }', 'webhook.url: must be an https:// URL'],
  ['authentication: { odic: [] }', 'did you mean "oidc"?'],
  ['authentication: { anonymous: none, anonymousPaths: /a }', 'only with "anonymous: minimal"'],
  ['authentication: { proxies: ["a,b"] }', 'not a valid name'],
  [
    `authentication: { oidc: [${oidc('https://a')}, ${oidc('https://b')}] }`,
    'each needs a usernamePrefix',
  ],
  [
    `authentication: { oidc: ${oidc('https://kubernetes.default.svc.cluster.local')} }`,
    'is the issuer of service accounts',
  ],
  [
    grant('namespace: a, rules: { verbs: get, resources: [pods/log, deployments] }'),
    '"deployments" is not a plural name in the core API group (write apiGroups: ["apps"] and',
  ],
  [grant('namespace: a, rules: { verbs: get, resources: pod }'), 'and resources: [pods])'],
  [grant('namespace: a, rules: { verbs: get, resources: widgets }'), 'name its group in apiGroups'],
  [grant('clusterRole: view'), 'bindings[0]: needs either a namespace or "clusterWide: true"'],
  [grant('role: a, clusterWide: true'), 'one namespace alone'],
  [grant('role: a, clusterRole: b, namespace: c'), 'exactly one of'],
  [grant('rules: { verbs: get }, namespace: c'), 'needs either resources or nonResourceURLs'],
  [
    grant('rules: { verbs: get, resources: pods, resourceNames: [] }, namespace: c'),
    'resourceNames: is empty',
  ],
  [grant('rules: { verbs: get, nonResourceURLs: /a }, namespace: c'), 'lie in no namespace'],
  [grant('serviceAccounts: bot, role: a, namespace: c'), 'NAMESPACE:NAME'],
  ['bindings: [{ role: a, namespace: b }]', 'needs users, groups or serviceAccounts'],
  [
    'roles: [{ name: view, clusterWide: true, rules: { verbs: get, resources: pods } }]',
    'would replace a built-in role',
  ],
  ['users: [{ name: a, publicKey: AAAA }]', 'users[0].publicKey: is not a public key'],
  ['namespaces: [a, b, a]', 'namespaces[2]: "a" is listed twice'],
  ['namespaces: [{ name: a, podSecurity: strict }]', 'unknown value "strict"'],
  ['namespaces: [{ name: a, resourceQuota: { pods: 1 } }]', 'needs the key hard'],
  ['namespaces: [../a]', 'not a valid name'],
  ['servers: [{ name: a }]', 'needs a namespace'],
  ['servers: [{ name: kubernetes, namespace: default }]', 'is the API server itself'],
  ['encryption: { resources: [secrets, "*."] }', 'has a name that another covers'],
  ['encryption:', 'encryption: must be true or false, but is empty'],
])('%s is refused', (text, message) => {
  expect(refusal(text)).toMatch(/^cluster\.yaml:2: /);
  expect(refusal(text)).toContain(message);
});

test("an error does not repeat a URL's password", () => {
  const message = refusal('authorization: { webhook: { url: "https://me:hunter2@a" } }');
  expect([message.includes('no user'), message.includes('hunter2')]).toEqual([true, false]);
});

test('letter case, single values and empty sections give the clean result', () => {
  const typed =
    'admission: { enable: alwayspullimages }\nauthorization: { order: [rbac, node] }\nauthentication:\nnamespaces: a';
  const clean =
    'admission: { enable: [AlwaysPullImages] }\nauthorization: { order: [RBAC, Node] }\nnamespaces: [{ name: a }]';
  expect(configOf(typed)).toEqual(configOf(clean));
});

describe('the JSON Schema and the reference', () => {
  const schema = clusterJsonSchema();
  const reference = read(PROJECT, 'docs/cluster-yaml.md');
  const keysIn = (node) =>
    typeof node !== 'object' || !node
      ? []
      : [...Object.entries(node.properties ?? {}), ...Object.values(node).flatMap(keysIn)];

  test('have the choices, and refuse unknown keys', () => {
    expect(schema).toMatchObject({ required: ['nodes'], additionalProperties: false });
    expect(schema.properties.nodeCAKeys).toMatchObject({
      default: 'signer',
      anyOf: [{ enum: ['signer', 'all', 'none'] }, { type: 'null' }],
    });
  });

  test('describe every key', () => {
    const keys = keysIn(schema);
    expect(keys.length).toBeGreaterThan(100);
    expect(keys.filter(([, { description }]) => !description).map(([key]) => key)).toEqual([]);
    expect(keys.map(([key]) => key).filter((key) => !reference.includes(`\`${key}\``))).toEqual([]);
  });

  test('give examples that the program takes', () => {
    const examples = [
      ...(reference + read(PROJECT, 'docs/users.md')).matchAll(/```yaml\n(.*?)```/gs),
    ];
    expect(examples.length).toBeGreaterThan(5);
    for (const [, example] of examples) {
      const text = stringify({ ...BASE, ...parse(example) });
      expect(parseClusterConfig(parseDocument(text, 'example'))).toHaveProperty('endpoint');
    }
  });
});
