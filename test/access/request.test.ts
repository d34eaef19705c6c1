import { describe, expect, it } from 'vitest';
import { loadPolicy } from '../../src/access/policy.ts';
import { parseAccessRequest } from '../../src/access/request.ts';
import { describeRequest } from '../../src/cli/views/access.ts';
import { listPermissions } from '../../src/operations/can-i.ts';
import { whoCan } from '../../src/operations/who-can.ts';
import { renderYaml } from '../../src/yaml/write.ts';
import { binding, fileWith, role } from './files.ts';

describe('a question becomes the request that the API server would see', () => {
  it.each([
    ['get /api/v1/secrets', 'list secrets cluster-wide'],
    ['get /api/v1/secrets dev', 'list secrets cluster-wide'],
    ['get /api/v1/secrets?watch=1', 'watch secrets cluster-wide'],
    ['get /api/v1/secrets?watch=False', 'list secrets cluster-wide'],
    ['get /api/v1/watch/namespaces/dev/pods/a', 'watch pods/a in namespace dev'],
    ['get /api/v1/pods?fieldSelector=a=b,metadata.name==c', 'list pods/c cluster-wide'],
    ['head /api/v1/namespaces/dev/', 'get namespaces/dev in namespace dev'],
    ['put /api/v1/namespaces/dev/finalize', 'update namespaces/dev (finalize) in namespace dev'],
    ['post /api/v1/namespaces/dev/pods/a/exec', 'create pods/a (exec) in namespace dev'],
    ['delete /apis/apps/v1/deployments', 'deletecollection deployments.apps cluster-wide'],
    ['get /%61pi/v1/nodes/a/proxy/logs', 'get nodes/a (proxy) cluster-wide'],
    ['get /api/v1', 'get /api/v1'],
    ['get /apis/apps/v1', 'get /apis/apps/v1'],
    ['get /apis', 'get /apis'],
    ['get /healthz?verbose', 'get /healthz'],
    ['create cm/one dev', 'create configmaps in namespace dev'],
    ['create ns/dev dev', 'create namespaces cluster-wide'],
    ['delete ns/prod dev', 'delete namespaces/prod in namespace prod'],
    ['delete nodes dev', 'delete nodes cluster-wide'],
    [
      'bind clusterroles.rbac.authorization.k8s.io/view dev',
      'bind clusterroles.rbac.authorization.k8s.io/view in namespace dev',
    ],
  ])('%s is %s', (line, expected) => {
    const [verb, resource, namespace] = line.split(' ');
    const context = { policy: loadPolicy([]), warnings: [] };
    expect(describeRequest(parseAccessRequest({ verb, resource, namespace }, context))).toBe(
      expected,
    );
  });

  it('lets resourceNames allow the creation of a subresource, but not of the object', async () => {
    const named = role('create-pods', 'dev');
    Object.assign(named.rules[0], { resources: ['pods', 'pods/exec'], resourceNames: ['a'] });
    const policy = [fileWith(renderYaml(named, binding('Role/create-pods', 'User/dodo', 'dev')))];
    const scope = { namespace: 'dev', policy };
    const allowed = async (subresource) =>
      (await whoCan({ verb: 'create', resource: 'pods/a', subresource, ...scope })).subjects.map(
        ({ name }) => name,
      );
    expect(await allowed('exec')).toContain('dodo');
    expect(await allowed()).not.toContain('dodo');
    expect((await listPermissions({ as: 'dodo', ...scope })).warnings).toEqual([
      expect.stringContaining('carry no name'),
    ]);
  });
});
