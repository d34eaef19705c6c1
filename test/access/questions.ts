import { Agent } from 'node:https';
import fc from 'fast-check';
import { mapConcurrently } from '../../src/support/collections.ts';
import { credentialOf } from '../harness/client.ts';

export const oneOf = (values) => fc.constantFrom(...values);
export const someOf = (values, minLength = 1, maxLength = 3) =>
  fc.uniqueArray(oneOf(values), { minLength, maxLength });

export const NAMESPACES = ['default', 'dev', 'prod', 'kube-system'];
export const VERBS = ['get', 'list', 'watch', 'create', 'update', 'patch', 'delete', 'bind', '*'];
export const API_GROUPS = ['', 'apps', 'example.com', '*'];
export const RESOURCES = ['pods', 'secrets', 'nodes', 'deployments', 'widgets', 'Pods', '*'];
export const NAMES = ['one', 'two', '*'];
export const PATHS = ['/healthz', '/healthz/', '/healthz/etcd', '/metrics', '/api', '/logs/a', '/'];
export const PATH_PATTERNS = ['*', '/*', '/healthz', '/healthz*', '/healthz/**', '/logs/*', '/m*s'];
export const USERS = ['ann', 'Ann', 'bob', 'cy', 'dev', '*', 'system:serviceaccount:dev:robot'];
export const GROUPS = ['dev', 'Dev', 'ops', 'ann', '*', 'system:serviceaccounts:dev'];

export const pathRequests = (paths = PATHS) =>
  fc.record({ verb: oneOf(['get', 'get', 'post', 'list', '*']), path: oneOf(paths) });

export const resourceRequests = (overrides = {}) =>
  fc.record({
    verb: oneOf(VERBS),
    group: oneOf(['', ...API_GROUPS]),
    resource: oneOf(RESOURCES),
    subresource: oneOf(['', '', '', 'log', 'scale', 'status', '*']),
    name: oneOf(['', ...NAMES]),
    namespace: oneOf(['', 'kube-public', ...NAMESPACES]),
    ...overrides,
  });

/** `count` values that depend on the seed alone, spread evenly. */
export const sample = (arbitrary, count, seed) =>
  fc.sample(arbitrary, { numRuns: count, seed, unbiased: true });

/** Calls `work(request, item)` for each item, as the administrator, over a few open connections. */
export async function asAdmin(plane, items, work) {
  const agent = new Agent({ keepAlive: true });
  const credential = credentialOf(plane.admin);
  const post = async (path, body) => {
    const response = await plane.request({ ...credential, agent, method: 'POST', path, body });
    if (response.status !== 201) throw new Error(response.text);
    return response.body;
  };
  return mapConcurrently(items, 8, (item) => work(post, item)).finally(() => agent.destroy());
}

/** The API server's `yes` or `no` to each `{identity, request}`. */
export const reviewAll = (plane, questions) =>
  asAdmin(plane, questions, async (post, { identity, request }) => {
    const attributes = 'path' in request ? 'nonResourceAttributes' : 'resourceAttributes';
    const { status } = await post('/apis/authorization.k8s.io/v1/subjectaccessreviews', {
      spec: { user: identity.username, groups: identity.groups, [attributes]: request },
    });
    return status.allowed ? 'yes' : 'no';
  });

export const shareOf = (answers, wanted) =>
  answers.filter((answer) => answer === wanted).length / answers.length;
