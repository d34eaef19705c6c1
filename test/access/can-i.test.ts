import { describe, expect, it } from 'vitest';
import { loadBuiltInRbac } from '../../src/access/built-in.ts';
import { canI } from '../../src/operations/can-i.ts';
import { renderYaml } from '../../src/yaml/write.ts';
import { pki, tempDir } from '../harness/pki.ts';
import { abacLine, binding, fileWith, kubeconfigWith, nodeWith, role } from './files.ts';

const RBAC = renderYaml(
  role('get-pods', 'dev'),
  binding('Role/get-pods', 'User/dodo', 'dev'),
  role('list-widgets', undefined, 'example.com'),
  binding('ClusterRole/list-widgets', 'Group/makers'),
  binding('ClusterRole/view', 'User/viewer', 'dev'),
  binding('ClusterRole/absent', 'User/stranger', 'dev'),
  role('get-nodes', 'default'),
  binding('Role/get-nodes', 'User/dodo', 'default'),
  { apiVersion: 'v1', kind: 'Namespace', metadata: { name: 'dev' } },
  { apiVersion: 'iam.example.com/v1', kind: 'Role', spec: {} },
);
const cwd = tempDir({
  'rbac.yaml': RBAC,
  'abac.jsonl': abacLine({ user: 'abe', namespace: '*', resource: 'pods', readonly: true }),
  'token.csv': 'sesame,dodo,1\n',
});
const run = (line, options) => pki(['can-i', ...line.split(' ')], { cwd, ...options });
const ask = (options) =>
  canI({
    verb: 'get',
    resource: 'pods',
    namespace: 'dev',
    as: 'dodo',
    policy: [`${cwd}/rbac.yaml`],
    ...options,
  });

describe('pki can-i', () => {
  it('prints yes, and the binding and rule on standard error', async () => {
    expect(await run('get pods -n dev --as dodo --policy rbac.yaml')).toEqual({
      code: 0,
      stdout: 'yes\n',
      stderr: `allowed: RoleBinding dev/dodo binds Role dev/get-pods
  to:   User dodo
  rule: verbs: [get], apiGroups: [""], resources: [pods]
  in:   rbac.yaml:14
`,
    });
  });

  it('prints no, with the question as it was understood', async () => {
    expect(await run('get po/web --subresource log -n dev --as dodo --policy rbac.yaml')).toEqual({
      code: 1,
      stdout: 'no\n',
      stderr: `nothing lets dodo get pods/web (log) in namespace dev
  groups: system:authenticated
this assumes the built-in roles and bindings of Kubernetes ${loadBuiltInRbac().version}, unedited
`,
    });
  });

  it.each([
    [
      'get pods -n dev --as stranger --policy rbac.yaml',
      /ClusterRole absent, which was not supplied[^]*kubectl get roles,/,
    ],
    [
      'get widgets.example.com -n dev --as viewer --policy rbac.yaml',
      /ClusterRole view, which add-ons may extend[^]*kubectl get roles,/,
    ],
    ['get pods --as dodo', /no role or binding was supplied/],
    [
      'get secrets/a --as system:node:n --as-group system:nodes --policy rbac.yaml',
      /the node's pods[^]*kubectl get pods -A/,
    ],
    [
      'delete pods --as dodo --policy rbac.yaml --authorization-mode RBAC,Webhook',
      /webhook decides/,
    ],
    [
      'get pods -n dev --as dodo --policy rbac.yaml --authorization-mode Webhook,RBAC',
      /unless the webhook denies/,
    ],
    [
      'delete pods --as dodo --policy rbac.yaml --authorization-mode RBAC,ABAC',
      /--authorization-policy-file/,
    ],
  ])('prints unknown, and what to supply, for %s', async (line, advice) => {
    expect(await run(line)).toEqual({
      code: 2,
      stdout: 'unknown\n',
      stderr: expect.stringMatching(advice),
    });
  });

  it.each([
    ['list widgets --as x --policy rbac.yaml', 'write widgets.example.com'],
    ['list deployments --as x --policy rbac.yaml', 'write deployments.apps'],
    ['get pods web --as x', 'unexpected argument "web"'],
    ['get --as x', 'give VERB and RESOURCE'],
    ['get pods/ --as x', 'is not RESOURCE[.GROUP][/NAME]'],
    ['get pods --as-group dev', '--as-group needs --as'],
    ['get pods -A -n dev --as x', 'either --namespace or --all-namespaces'],
    ['get /logs --subresource a --as x', 'a path has no --subresource'],
    ['get pods --as x --authorization-mode rbac', 'did you mean "RBAC"?'],
    ['get pods --as x --policy absent.yaml', 'absent.yaml: no such file'],
    ['get pods --as x --policy token.csv', 'token.csv: no role, binding or ABAC policy'],
  ])('refuses %s', async (line, message) => {
    expect(await run(line)).toEqual({
      code: 2,
      stdout: '',
      stderr: expect.stringContaining(message),
    });
  });

  it('takes several files after one --policy, a folder, and standard input', async () => {
    expect((await run('list pods --as abe --policy rbac.yaml abac.jsonl')).stdout).toBe('yes\n');
    expect((await run('list pods --as abe --policy .')).stderr).toContain('abac.jsonl:1');
    expect((await run('get pods -n dev --as dodo --policy -', { input: RBAC })).stdout).toBe(
      'yes\n',
    );
  });

  it("asks about kubectl's own credential, in its context's namespace", async () => {
    const env = { KUBECONFIG: kubeconfigWith({ token: 'sesame' }, {}, 'dev') };
    const line = 'get pods --policy rbac.yaml --token-auth-file token.csv';
    expect(await run(`${line} -q`, { env })).toEqual({ code: 0, stdout: '', stderr: '' });
    expect(JSON.parse((await run(`${line} -n prod --json`, { env })).stdout)).toMatchObject({
      answer: 'no',
      identity: { username: 'dodo' },
      request: { namespace: 'prod' },
    });
  });

  it('says no for a credential that gets 401, or may not impersonate', async () => {
    const line = 'get pods -n dev --policy rbac.yaml --token-auth-file token.csv --credential -';
    expect(await run(line, { input: 'wrong' })).toEqual({
      code: 1,
      stdout: 'no\n',
      stderr: '401 Unauthorized: the token is not in token.csv\n',
    });
    expect((await run(`${line} --as viewer`, { input: 'sesame' })).stderr).toBe(
      '403 Forbidden: dodo may not impersonate users/viewer\n',
    );
  });

  it('lists what is allowed, and says that there may be more', async () => {
    const line = '--list -n dev --as dodo --as-group makers --policy rbac.yaml';
    const { code, stdout, stderr } = await run(line);
    expect(code).toBe(0);
    expect(stdout).toMatch(/^RESOURCE +VERBS +NAMES\n[^]*^\/healthz +get\n[^]*^pods +get\n/m);
    expect(stdout).toMatch(/^widgets.example.com +list\n/m);
    expect(stderr).toContain('built-in roles and bindings of Kubernetes 1.');
    expect(stderr).not.toContain('there may be more');
    expect((await run(line.replace('dodo', 'stranger'))).stderr).toContain('there may be more');
  });

  it("shows a binding's control characters escaped", async () => {
    const policy = fileWith(
      renderYaml(role('get-pods'), binding('ClusterRole/get-pods', 'User/a\x1b[2J')),
    );
    const { stderr } = await pki(['can-i', 'get', 'pods', '--as', 'a\x1b[2J', '--policy', policy]);
    expect(stderr).toContain('User a\\u001b[2J');
    expect(stderr).not.toContain('\x1b');
  });
});

describe('the question', () => {
  it.each([
    [{ as: 'root', asGroups: ['system:masters'], authorizationMode: 'Webhook' }, 'yes'],
    [{ authorizationMode: 'RBAC,Webhook' }, 'yes'],
    [{ authorizationMode: 'AlwaysDeny,RBAC' }, 'yes'],
    [{ authorizationMode: 'AlwaysDeny' }, 'no'],
    [{ verb: 'delete', authorizationMode: 'AlwaysAllow' }, 'yes'],
    [{ resource: 'nodes', namespace: undefined }, 'no'],
    [{ resource: 'widgets.', verb: 'list', asGroups: ['makers'] }, 'no'],
    [{ resource: 'widgets.example.com', verb: 'list', asGroups: ['makers'] }, 'yes'],
  ])('%j is answered %s', async (options, answer) => {
    expect((await ask(options)).answer).toBe(answer);
  });

  it('puts a namespace within itself, as the API server does', async () => {
    const { request } = await ask({ resource: 'ns/prod', namespace: undefined });
    expect(request).toMatchObject({ resource: 'namespaces', name: 'prod', namespace: 'prod' });
  });

  it.each([
    [{ verb: 'GET' }, 'did you mean "get"?'],
    [{ resource: 'pods/log' }, '`subresource` log'],
    [{ resource: 'nodes' }, 'nodes are not namespaced'],
    [{ resource: 'pdos' }, 'check its spelling'],
    [{ policy: [`${cwd}/abac.jsonl`], authorizationMode: 'RBAC' }, 'the ABAC policy is ignored'],
  ])('%j gets a warning', async (options, warning) => {
    expect((await ask(options)).warnings).toEqual([expect.stringContaining(warning)]);
  });

  it("follows a node's own authorizers and ABAC file", async () => {
    const files = {
      'abac.jsonl': abacLine({ user: 'dodo', namespace: 'dev', resource: 'secrets' }),
      'authorization.yaml': renderYaml({ authorizers: [{ type: 'RBAC' }, { type: 'Webhook' }] }),
    };
    const abac = [
      '--authorization-mode=RBAC,ABAC',
      '--authorization-policy-file=/etc/kubernetes/abac.jsonl',
    ];
    const structured = ['--authorization-config=/etc/kubernetes/authorization.yaml'];
    expect((await ask({ resource: 'secrets', dir: nodeWith(abac, files) })).answer).toBe('yes');
    expect((await ask({ resource: 'secrets', dir: nodeWith(structured, files) })).answer).toBe(
      'unknown',
    );
  });
});

describe('policy files', () => {
  const allowed = [role('get-pods', 'dev'), binding('Role/get-pods', 'User/dodo', 'dev')];
  const withText = (text) => ask({ policy: [fileWith(text)] });
  const typedList = ({ kind, apiVersion, ...item }) => ({
    apiVersion,
    kind: `${kind}List`,
    items: [item],
  });

  it.each([
    ['a BOM and CRLF', `\uFEFF${RBAC.replaceAll('\n', '\r\n')}`],
    ['a JSON List on one line', JSON.stringify({ kind: 'List', items: allowed })],
    ['ABAC after a BOM', `\uFEFF${abacLine({ user: 'dodo', namespace: '*', resource: '*' })}`],
    ["the API's own lists", renderYaml(...allowed.map(typedList))],
    [
      'ABAC with comments and CRLF',
      `# a\r\n\r\n${abacLine({ user: 'dodo', namespace: '*', resource: '*' }).trim()}\r\n`,
    ],
  ])('are read with %s', async (_, text) => {
    expect(await withText(text)).toMatchObject({ answer: 'yes', warnings: [] });
  });

  it('get a warning if they seem to hold policy in a form that kubectl would not read', async () => {
    const { warnings } = await ask({ policy: [fileWith(RBAC), fileWith(JSON.stringify(allowed))] });
    expect(warnings).toEqual([expect.stringContaining('input is passed over')]);
  });

  it('let the last object of a name count', async () => {
    expect((await withText(renderYaml(...allowed, { ...allowed[1], subjects: [] }))).answer).toBe(
      'no',
    );
  });

  it.each([
    [RBAC.replaceAll('  namespace: dev\n', ''), 'taken to be in namespace default'],
    [abacLine({ user: 'dodo', readOnly: true }), ':1: the API server ignores the key "readOnly"'],
    ['{"kind":"Policy","spec":{"user":"x"}}', 'whatever its top level omits is allowed'],
  ])(
    'get a warning where Kubernetes reads them otherwise than they seem (%#)',
    async (text, warning) => {
      expect((await withText(text)).warnings).toContainEqual(expect.stringContaining(warning));
    },
  );

  it.each([
    [
      RBAC.replace('resources:', 'resourcenames: [a]\n    resources:'),
      /:11: rules\[0\].resourcenames: unknown key/,
    ],
    [RBAC.replace('kind: User', 'kind: user'), /:23: subjects\[0\].kind: unknown value "user"/],
    [RBAC.replace('kind: Role', 'kind: role'), /:2: kind: must be one of Role,/],
    [RBAC.replace('/v1', '/v1beta1'), /:1: apiVersion: unknown value/],
    [RBAC.replace(/ {4}apiGroups:\n.*\n/, ''), /rules\[0\]: needs either apiGroups and resources/],
    [renderYaml(binding('Role/a', 'User/b')), /can bind only a ClusterRole/],
    [
      renderYaml(binding('ClusterRole/a', 'ServiceAccount/b')),
      /subjects\[0\]: a service account needs/,
    ],
    [
      JSON.stringify({ kind: 'List', items: [{ ...allowed[0], rules: 5 }] }, null, 1),
      /:11: rules: must be a list/,
    ],
    [`${abacLine({})}{"user":\n`, /:2: not a JSON object/],
    [abacLine({ readonly: 'true' }), /:1: readonly: must be true or false/],
    ['a: [', /:1: not YAML or JSON/],
  ])('are refused with the place and the cause (%#)', async (text, message) => {
    await expect(withText(text)).rejects.toThrow(message);
  });
});
