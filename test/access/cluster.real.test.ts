import { join } from 'node:path';
import { expect, it } from 'vitest';
import { canI } from '../../src/operations/can-i.ts';
import { whoami } from '../../src/operations/whoami.ts';
import { credentialOf } from '../harness/client.ts';
import { startCluster } from '../harness/control-plane.ts';
import { pkiOk, tempDir } from '../harness/pki.ts';
import { waitFor } from '../harness/processes.ts';
import { describeWith, KUBERNETES } from '../harness/programs.ts';

const CONFIG = `nodes:
  - { name: cp-1, addresses: [127.0.0.1], roles: [control-plane, etcd] }
users:
  - name: dodo
    grants: [{ namespace: default, rules: [{ verbs: [list], resources: [pods] }] }]
    impersonate: [{ user: emu }]
authentication: { anonymous: all }
authorization:
  abac: [{ user: emu, namespace: default, resource: secrets, readonly: true }]
`;

describeWith(KUBERNETES, 'a cluster folder alone', () => {
  it('foretells what its API server answers to real requests', async () => {
    const dir = tempDir({ 'cluster.yaml': CONFIG });
    await pkiOk(['init', '--dir', dir]);
    const token = /[a-z0-9]{6}\.[a-z0-9]{16}/.exec(
      await pkiOk(['token', 'bootstrap', 'create', '--dir', dir]),
    )[0];
    const joiner = join(dir, `tokens/bootstrap-token-${token.slice(0, 6)}.conf`);
    const plane = await startCluster({ clusterDir: dir });
    await plane.kubectlOk(plane.admin, [
      'apply',
      '-f',
      join(dir, 'resources'),
      '-f',
      joiner.replace(/conf$/, 'yaml'),
    ]);
    await waitFor('the token', async () => (await plane.identify(credentialOf(joiner))).username);

    const [dodo, asEmu] = ['dodo.conf', 'dodo.as/emu.kubeconfig'].map((name) =>
      join(dir, 'users', name),
    );
    for (const credential of [dodo, asEmu, joiner]) {
      expect(await whoami({ credential })).toMatchObject(await plane.whoami(credential));
    }
    expect((await whoami({ anonymous: true, dir })).username).toBe('system:anonymous');

    for (const [credential, resource, answer] of [
      [dodo, 'pods', 'yes'],
      [dodo, 'secrets', 'no'],
      [asEmu, 'pods', 'no'],
      [asEmu, 'secrets', 'yes'],
    ]) {
      expect((await canI({ credential, verb: 'list', resource })).answer).toBe(answer);
      const { stderr } = await plane.kubectl(credential, ['get', resource]);
      expect(stderr).toMatch(answer === 'yes' ? /No resources found/ : /Forbidden/);
    }
    await plane.stop();
  });
});
