/** What the API server reads from the URL of a request for API objects. What is absent is `''`. */
export interface ApiPathTarget {
  verb: string;
  group: string;
  resource: string;
  subresource: string;
  name: string;
  namespace: string;
}

const VERB_BY_METHOD = new Map([
  ['head', 'get'],
  ['post', 'create'],
  ['put', 'update'],
]);
const VERBS_IN_PATH = ['watch', 'proxy'];
const NAMESPACE_SUBRESOURCES = ['status', 'finalize'];

/**
 * Reads a path such as `/api/v1/secrets` as the API server does. `method` is an HTTP method in lower
 * case, or one of Kubernetes' verbs. Returns `undefined` for other paths, discovery's among them.
 */
export function parseApiPath(
  method: string,
  path: string,
  query: URLSearchParams,
): ApiPathTarget | undefined {
  const [prefix, ...parts] = path.replace(/^\/+|\/+$/g, '').split('/');
  if (prefix !== 'api' && prefix !== 'apis') return undefined;
  const group = prefix === 'apis' ? (parts.shift() ?? '') : '';
  // The version has no bearing on authorization.
  parts.shift();
  if (parts.length === 0) return undefined;

  const hasVerb = VERBS_IN_PATH.includes(parts[0]!) && parts.length > 1;
  const verb = hasVerb ? parts.shift()! : (VERB_BY_METHOD.get(method) ?? method);
  const namespace = parts[0] === 'namespaces' ? (parts[1] ?? '') : '';
  if (parts[0] === 'namespaces' && parts.length > 2 && !NAMESPACE_SUBRESOURCES.includes(parts[2]!))
    parts.splice(0, 2);
  const [resource = '', name = '', subresource = ''] = verb === 'proxy' ? parts.slice(0, 2) : parts;
  const target = { verb, group, resource, subresource, name, namespace };

  if (name || hasVerb) return target;
  if (verb === 'delete') return { ...target, verb: 'deletecollection' };
  if (!['get', 'list', 'watch'].includes(verb)) return target;
  const isWatch = verb === 'watch' || !/^(0|false)$/i.test(query.get('watch') ?? 'false');
  const selected = /(?:^|,)metadata\.name==?([^,/%]+)(?:,|$)/.exec(
    query.get('fieldSelector') ?? '',
  );
  return { ...target, verb: isWatch ? 'watch' : 'list', name: selected?.[1] ?? '' };
}
