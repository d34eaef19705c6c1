import fc from 'fast-check';
import { beforeAll, describe, expect, it } from 'vitest';
import { builtInResources } from '../../src/kubernetes/api-resources.ts';
import { authorize } from '../../src/access/authorize.ts';
import { loadBuiltInRbac } from '../../src/access/built-in.ts';
import { loadPolicy } from '../../src/access/policy.ts';
import { canI, listPermissions } from '../../src/operations/can-i.ts';
import { renderYaml } from '../../src/yaml/write.ts';
import { credentialOf } from '../harness/client.ts';
import { startControlPlane } from '../harness/control-plane.ts';
import { pki } from '../harness/pki.ts';
import { waitFor } from '../harness/processes.ts';
import { describeWith, KUBERNETES } from '../harness/programs.ts';
import { kubeadmTree } from '../harness/trees.ts';
import { abacLine, binding, fileWith, role } from './files.ts';
import * as q from './questions.ts';
import { randomRbac, rbacQuestions } from './random-rbac.ts';

const { oneOf, someOf, sample, reviewAll, shareOf } = q;
const SEED = Number(process.env.SEED ?? 6);
const RBAC = 'roles,rolebindings,clusterroles,clusterrolebindings';

const policyOf = (...texts) => loadPolicy(texts.map((text) => fileWith(text)));
const answersOf = (policy, modes, questions) =>
  questions.map(({ identity, request }) => authorize(policy, modes, identity, request).answer);
const disagreements = (questions, ours, theirs) =>
  questions
    .map((question, i) => ({ ...question, ours: ours[i] }))
    .filter((_, i) => ours[i] !== theirs[i])
    .slice(0, 5);
const wrongGuesses = (questions, ours, theirs) =>
  disagreements(
    questions,
    ours,
    theirs.map((answer, i) => (ours[i] === 'unknown' ? 'unknown' : answer)),
  );

describeWith(KUBERNETES, 'against SubjectAccessReview', () => {
  let tree;
  beforeAll(async () => (tree = await kubeadmTree()));

  describe('Node and RBAC', () => {
    const manifests = randomRbac(SEED);
    let plane, builtIn, questions, theirs;
    const get = (what, format) => plane.kubectlOk(plane.admin, ['get', what, '-A', '-o', format]);
    const create = (items) =>
      q.asAdmin(plane, items, (post, item) => {
        const { namespace } = item.metadata;
        const api = item.apiVersion === 'v1' ? '/api/v1' : `/apis/${item.apiVersion}`;
        return post(
          `${api}${namespace ? `/namespaces/${namespace}` : ''}/${item.kind.toLowerCase()}s`,
          item,
        );
      });

    beforeAll(async () => {
      plane = await startControlPlane({
        dir: tree.dir,
        extra: {
          'kube-apiserver': ['--disable-admission-plugins=ServiceAccount'],
          'kube-controller-manager': [
            '--controllers=clusterrole-aggregation',
            '--kube-api-qps=500',
          ],
        },
        components: ['kube-controller-manager'],
      });
      builtIn = await get(RBAC, 'yaml');
      await create(
        ['dev', 'prod'].map((name) => ({
          apiVersion: 'v1',
          kind: 'Namespace',
          metadata: { name },
        })),
      );
      await create(manifests);

      // Created last, this reaches `admin` through `view` and `edit` once the controller is done.
      const labels = { 'rbac.authorization.k8s.io/aggregate-to-view': 'true' };
      const rules = [{ verbs: ['get'], apiGroups: [''], resources: ['sentinels'] }];
      manifests.push({ ...manifests[0], metadata: { name: 'sentinel', labels }, rules });
      await create(manifests.slice(-1));
      let dump;
      await waitFor('aggregation', async () => {
        const previous = dump;
        dump = await get(RBAC, 'json');
        const admin = JSON.parse(dump).items.find(({ metadata }) => metadata.name === 'admin');
        return dump === previous && JSON.stringify(admin).includes('sentinels');
      });
      questions = rbacQuestions(JSON.parse(dump).items, 10_000, SEED);
      theirs = await reviewAll(plane, questions);
      return plane.stop;
    });

    it("agrees on 10,000 questions, given kubectl's JSON", async () => {
      const ours = answersOf(policyOf(await get(RBAC, 'json')), ['Node', 'RBAC'], questions);
      expect(disagreements(questions, ours, theirs)).toEqual([]);
      expect(shareOf(theirs, 'yes')).toBeGreaterThan(0.3);
      expect(shareOf(theirs, 'no')).toBeGreaterThan(0.3);
    });

    it("agrees given a new cluster's YAML and manifests that no controller has aggregated", () => {
      const ours = answersOf(policyOf(builtIn, renderYaml(...manifests)), ['RBAC'], questions);
      expect(disagreements(questions, ours, theirs)).toEqual([]);
    });

    // When this fails after an update of Kubernetes, run: node scripts/built-in-rbac.js
    it('ships the roles and bindings that a new server has', async () => {
      const comparable = ({ roles, bindings }) => ({
        roles: [...roles].map(([key, { labels, rules, selectors }]) => ({
          key,
          labels,
          selectors,
          rules: selectors.length > 0 ? [] : rules,
        })),
        bindings: [...bindings].map(([key, { role: bound, subjects }]) => [key, bound, subjects]),
      });
      const sorted = ({ roles, bindings }) => ({
        roles: [...roles].sort(),
        bindings: [...bindings].sort(),
      });
      const shipped = loadBuiltInRbac();
      expect(comparable(sorted(shipped))).toEqual(comparable(sorted(policyOf(builtIn))));
      expect(await plane.kubectlOk(plane.admin, ['get', '--raw', '/version'])).toContain(
        `v${shipped.version}`,
      );
    });

    it('says nothing wrong, and seldom unknown, with the shipped built-in roles', () => {
      const ours = answersOf(policyOf(renderYaml(...manifests)), ['RBAC'], questions);
      expect(wrongGuesses(questions, ours, theirs)).toEqual([]);
      for (const answer of ['yes', 'no']) expect(shareOf(ours, answer)).toBeGreaterThan(0.3);
    });

    it('lists the rules that SelfSubjectRulesReview lists', async () => {
      const policy = [fileWith(await get(RBAC, 'json'))];
      const expand = (rules) =>
        new Set(
          rules.flatMap(({ verbs, apiGroups = [], resources = [], resourceNames = [] }) =>
            verbs.flatMap((verb) =>
              apiGroups.flatMap((group) =>
                resources.map((resource) => `${verb} ${group} ${resource} ${resourceNames}`),
              ),
            ),
          ),
        );
      for (const as of [...q.USERS, 'system:kube-scheduler']) {
        const { body } = await plane.request({
          ...credentialOf(plane.admin),
          headers: { 'impersonate-user': as },
          method: 'POST',
          path: '/apis/authorization.k8s.io/v1/selfsubjectrulesreviews',
          body: { spec: { namespace: 'dev' } },
        });
        const { grants, gaps } = await listPermissions({ as, namespace: 'dev', policy });
        expect(expand(grants.map(({ rule }) => rule))).toEqual(expand(body.status.resourceRules));
        expect(grants.length).toBeGreaterThan(3);
        expect(gaps).toEqual([]);
      }
    });

    it('answers on the command line as kubectl does', async () => {
      const policy = fileWith(await get(RBAC, 'yaml'));
      const answers = new Set();
      for (const line of [
        'get deploy/one -n dev --as ann',
        'update deployments.v1.apps --subresource scale -n prod --as bob --as-group ops',
        'list pods -A --as system:kube-scheduler',
        'delete Secret/two --as system:kube-proxy',
        'watch no --as system:kube-proxy',
        'get configmaps/cluster-info -n kube-public --as system:serviceaccount:kube-system:bootstrap-signer',
        'get /openid/v1/jwks --as system:serviceaccount:a:b',
        '* * --as nobody --as-group system:masters',
      ]) {
        const args = line.split(' ');
        const { code, stdout } = await plane.kubectl(plane.admin, ['auth', 'can-i', ...args]);
        const answer = stdout.split(/\s/)[0];
        expect(await pki(['can-i', ...args, '--policy', policy]), line).toMatchObject({
          code,
          stdout: `${answer}\n`,
        });
        answers.add(answer);
      }
      expect(answers).toEqual(new Set(['yes', 'no']));
    });

    it('foretells real requests, by their paths and by resource', async () => {
      const named = role('create-configmaps', 'dev');
      Object.assign(named.rules[0], { verbs: ['*'], resourceNames: ['one'] });
      const objects = [
        named,
        binding('Role/create-configmaps', 'User/kiwi', 'dev'),
        binding('ClusterRole/cluster-admin', 'User/kiwi', 'prod'),
      ];
      await create(objects);
      const policy = [fileWith(await get(RBAC, 'json'))];
      const isAllowed = async (method, path) => {
        // The group keeps out the random bindings for everyone who is authenticated.
        const headers = {
          'impersonate-user': 'kiwi',
          'impersonate-group': 'system:unauthenticated',
        };
        const request = { ...credentialOf(plane.admin), headers, method, path };
        const { status, text } = await plane.request(request);
        return status !== 403 || !text.includes('kiwi');
      };
      const maps = '/api/v1/namespaces/dev/configmaps';
      await waitFor('the bindings', () => isAllowed('GET', '/api/v1/namespaces/prod/pods'));
      await waitFor('the role', () => isAllowed('GET', `${maps}/one`));
      const answers = new Set();
      for (const [method, path, sameRequest] of [
        ['GET', '/api/v1/secrets'],
        ['GET', '/apis/apps/v1/deployments/'],
        ['GET', '/apis/apps/v1/namespaces/prod/deployments/web/scale'],
        ['GET', '/apis/apps/v1'],
        ['GET', '/version?timeout=5s'],
        ['GET', '/api/v1/namespaces/prod'],
        ['GET', '/api/v1/namespaces/prod/status'],
        ['GET', '/api/v1/namespaces/pr%6Fd/secrets'],
        ['GET', maps],
        ['GET', `${maps}?fieldSelector=metadata.name%3Done`],
        ['PUT', `${maps}/one`],
        ['DELETE', `${maps}/two`],
        ['DELETE', maps, { verb: 'deletecollection', resource: 'cm/one', namespace: 'dev' }],
        ['POST', maps, { verb: 'create', resource: 'cm/one', namespace: 'dev' }],
        ['GET', '/api/v1/nodes', { verb: 'list', resource: 'nodes', namespace: 'prod' }],
      ]) {
        const expected = (await isAllowed(method, path)) ? 'yes' : 'no';
        const asker = { as: 'kiwi', asGroups: ['system:unauthenticated'], policy };
        const byPath = { verb: method.toLowerCase(), resource: path };
        for (const request of [byPath, sameRequest ?? byPath])
          expect((await canI({ ...asker, ...request })).answer, `${method} ${path}`).toBe(expected);
        answers.add(expected);
      }
      expect(answers).toEqual(new Set(['yes', 'no']));
    });

    it("knows the server's resources, their scopes and their short names", async () => {
      const { resources } = JSON.parse(
        await plane.kubectlOk(plane.admin, ['api-resources', '-o', 'json']),
      );
      expect(resources.length).toBeGreaterThan(50);
      for (const { name, group = '', namespaced, singularName, shortNames = [] } of resources) {
        for (const alias of [name, singularName, ...shortNames]) {
          expect(builtInResources(alias), alias).toContainEqual(
            expect.objectContaining({ resource: name, group, namespaced }),
          );
        }
      }
    });

    it('agrees on what a node may do, and knows more given the pods', async () => {
      const pod = (name, nodeName, spec, container) => ({
        apiVersion: 'v1',
        kind: 'Pod',
        metadata: { name, namespace: 'dev' },
        spec: { nodeName, containers: [{ name: 'c', image: 'none', ...container }], ...spec },
      });
      const volumes = (...sources) => sources.map((source, i) => ({ name: `v${i}`, ...source }));
      await create([
        pod(
          'one',
          'n1',
          { serviceAccountName: 'two', volumes: volumes({ secret: { secretName: 'one' } }) },
          { envFrom: [{ configMapRef: { name: 'two' } }] },
        ),
        pod('two', 'n2', {
          imagePullSecrets: [{ name: 'two' }],
          volumes: volumes(
            { persistentVolumeClaim: { claimName: 'one' } },
            { configMap: { name: 'one' } },
          ),
        }),
      ]);
      const { resources } = JSON.parse(
        await plane.kubectlOk(plane.admin, ['api-resources', '-o', 'json']),
      );
      const everything = resources.flatMap(({ name: resource, group = '' }) =>
        q.VERBS.slice(0, 7).map((verb) => ({
          verb,
          group,
          resource,
          subresource: '',
          name: 'n1',
          namespace: 'dev',
        })),
      );
      const special = [
        'pods',
        'pods',
        'secrets',
        'secrets',
        'configmaps',
        'serviceaccounts',
        'nodes',
        'persistentvolumeclaims',
        'leases',
        'csinodes',
      ];
      const groups = { leases: 'coordination.k8s.io', csinodes: 'storage.k8s.io' };
      const near = q
        .resourceRequests({
          verb: oneOf(['get', ...q.VERBS]),
          resource: oneOf(special),
          subresource: oneOf(['', '', '', '', 'status', 'token', 'eviction']),
          name: oneOf(['', 'one', 'two', 'n1']),
          namespace: oneOf(['', 'dev', 'dev', 'dev', 'kube-node-lease']),
        })
        .map((request) => ({ ...request, group: groups[request.resource] ?? '' }));
      const asked = [...everything, ...sample(near, 1500, SEED)].map((request, i) => ({
        identity: {
          username: `system:node:n${(i % 2) + 1}`,
          groups: i % 25 === 24 ? [] : ['system:nodes'],
        },
        request,
      }));
      const server = await reviewAll(plane, asked);
      const blind = answersOf(policyOf(builtIn), ['Node', 'RBAC'], asked);
      const informed = answersOf(
        policyOf(builtIn, await get('pods', 'json')),
        ['Node', 'RBAC'],
        asked,
      );
      expect(wrongGuesses(asked, blind, server)).toEqual([]);
      expect(wrongGuesses(asked, informed, server)).toEqual([]);
      expect(shareOf(informed, 'yes')).toBeGreaterThan(shareOf(blind, 'yes'));
      expect(shareOf(informed, 'unknown')).toBeLessThan(0.03);
    });
  });

  it('agrees on 10,000 questions over an ABAC file', async () => {
    const users = [...q.USERS.filter((user) => user !== '*'), 'di', 'ed', 'flo', 'gus'];
    const spec = fc.record(
      {
        user: oneOf([...users, ...users, '', '*']),
        group: oneOf([...q.GROUPS, '']),
        readonly: fc.boolean(),
        readOnly: fc.boolean(),
        apiGroup: oneOf(q.API_GROUPS),
        namespace: oneOf(['*', ...q.NAMESPACES]),
        resource: oneOf([...q.RESOURCES, 'pods/log']),
        nonResourcePath: oneOf(q.PATH_PATTERNS),
      },
      { requiredKeys: [] },
    );
    const header = { apiVersion: 'abac.authorization.kubernetes.io/v1beta1', kind: 'Policy' };
    const lines = [
      ...sample(spec, 150, SEED).map((each) => ({ ...header, spec: each })),
      ...sample(spec, 12, SEED + 1).map((each) => ({
        ...each,
        resource: each.resource ?? 'nodes',
      })),
      { user: 'gus', readonly: true },
      { user: 'flo', namespace: 'dev', kind: 'Policy', spec: { user: 'ed' } },
    ];
    const file = fileWith(
      `# policies\r\n\r\n${lines.map((line) => JSON.stringify(line)).join('\r\n')}`,
    );
    const flags = ['--authorization-mode=ABAC', `--authorization-policy-file=${file}`];
    const plane = await startControlPlane({ dir: tree.dir, extra: { 'kube-apiserver': flags } });

    const identity = fc.record({
      username: oneOf([...users, '*', 'nobody']),
      groups: someOf([...q.GROUPS, 'system:authenticated'], 0, 2),
    });
    const request = fc.oneof({ arbitrary: q.resourceRequests(), weight: 4 }, q.pathRequests());
    const questions = sample(fc.record({ identity, request }), 10_000, SEED);
    const theirs = await reviewAll(plane, questions);
    await plane.stop();
    const ours = answersOf(loadPolicy([file]), ['ABAC'], questions);
    expect(disagreements(questions, ours, theirs)).toEqual([]);
    expect(shareOf(theirs, 'yes')).toBeGreaterThan(0.2);
    expect(shareOf(theirs, 'no')).toBeGreaterThan(0.2);
  });

  it('sees that a byte order mark before a comment opens an ABAC file to everyone', async () => {
    const file = fileWith(`\uFEFF# policies\n${abacLine({ user: 'ann' })}`);
    const flags = ['--authorization-mode=ABAC', `--authorization-policy-file=${file}`];
    const plane = await startControlPlane({ dir: tree.dir, extra: { 'kube-apiserver': flags } });
    const identity = { username: 'stranger', groups: ['system:authenticated'] };
    const questions = sample(q.resourceRequests(), 20, SEED).map((request) => ({
      identity,
      request,
    }));
    const policy = loadPolicy([file]);
    expect(answersOf(policy, ['ABAC'], questions)).toEqual(await reviewAll(plane, questions));
    expect(policy.warnings).toEqual([expect.stringContaining('byte order mark')]);
    await plane.stop();
  });
});
