import { createHmac } from 'node:crypto';
import * as fs from 'node:fs';
import { join } from 'node:path';
import { describe, expect, it } from 'vitest';
import { parse, parseAllDocuments } from 'yaml';
import { apply } from '../../../src/operations/apply.ts';
import { doctor } from '../../../src/operations/doctor.ts';
import { renew } from '../../../src/operations/renew.ts';
import { rotateCA, rotateServiceAccountKey } from '../../../src/operations/rotate.ts';
import { createBootstrapToken } from '../../../src/operations/token/bootstrap-create.ts';
import { undo } from '../../../src/operations/undo.ts';
import { addUser } from '../../../src/operations/user/add.ts';
import { editCluster } from '../../harness/cluster.ts';
import { pkiOk, read } from '../../harness/pki.ts';
import {
  certificatesIn,
  clusterFolder,
  daysAgo,
  expectApplyToChangeNothing,
  hashes,
  trustedBy,
} from '../reissue/support.ts';
import { commandsIn, stepsIn } from '../../rollout/support.ts';

const INFO = 'tokens/cluster-info.yaml';

function expectCurrentInfo(dir, token, server) {
  const { kubeconfig, ...signatures } = parseAllDocuments(read(dir, INFO))[0].toJS().data;
  expect(parse(kubeconfig).clusters[0].cluster).toEqual({
    server,
    'certificate-authority-data': btoa(read(dir, 'ca/ca.crt')),
  });
  const [id, secret] = token.split('.');
  const [header, payload] = [`{"alg":"HS256","kid":"${id}"}`, kubeconfig].map((text) =>
    Buffer.from(text).toString('base64url'),
  );
  const mac = createHmac('sha256', secret).update(`${header}.${payload}`).digest('base64url');
  expect(signatures).toEqual({ [`jws-kubeconfig-${id}`]: `${header}..${mac}` });
}

describe(INFO, () => {
  const server = 'https://join.example:6443';

  it('follows each stage, signed by the tokens that still work', async () => {
    const dir = await clusterFolder();
    await createBootstrapToken({ dir, now: daysAgo(2) });
    const { token } = await createBootstrapToken({ dir, server });
    for (const step of ['start', 'switch', 'finish']) {
      const result = await rotateCA(step, { dir });
      expectCurrentInfo(dir, token, server);
      expect(commandsIn(result)).toContain(`kubectl apply -f ${join(dir, INFO)}`);
    }
  });

  it('follows an extended CA, and its undo', async () => {
    const dir = await clusterFolder({}, { now: daysAgo(3600) });
    const { token } = await createBootstrapToken({ dir, server });
    const before = read(dir, INFO);
    expect(await pkiOk(['renew', dir, '--include-ca'])).toContain(
      `kubectl apply -f ${join(dir, INFO)}`,
    );
    expectCurrentInfo(dir, token, server);
    await undo({ dir });
    expect(read(dir, INFO)).toBe(before);
  });

  it("follows a change by hand, as does each token's kubeconfig, and doctor sees the drift", async () => {
    const dir = await clusterFolder();
    const { token, files } = await createBootstrapToken({ dir, server });
    await expectApplyToChangeNothing(dir);
    const before = [read(dir, INFO), read(files.kubeconfig)];
    fs.appendFileSync(join(dir, 'ca/ca.crt'), read(dir, 'ca/etcd/ca.crt'));
    const result = await apply({ dir });
    expectCurrentInfo(dir, token, server);
    expect(hashes(trustedBy(files.kubeconfig))).toEqual(hashes(certificatesIn(dir, 'ca/ca.crt')));
    expect(commandsIn(result)).toContain(`kubectl apply -f ${join(dir, INFO)}`);

    fs.writeFileSync(join(dir, INFO), before[0]);
    fs.writeFileSync(files.kubeconfig, before[1]);
    const { findings } = await doctor({ paths: [dir] });
    expect(findings.find(({ rule }) => rule === 'drift').message).toMatch(
      /\.conf.*cluster-info|cluster-info.*\.conf/,
    );
  });

  it('goes without the signature of a damaged token', async () => {
    const dir = await clusterFolder({}, { now: daysAgo(3600) });
    const { files } = await createBootstrapToken({ dir });
    const { token } = await createBootstrapToken({ dir, server });
    fs.writeFileSync(files.secret, 'kind: [Secret');
    await renew({ dir, includeCA: true });
    expectCurrentInfo(dir, token, server);
  });

  it('is not made where there is none, nor touched for another CA', async () => {
    const dir = await clusterFolder();
    for (const step of ['start', 'abort']) await rotateCA(step, { dir });
    expect(fs.existsSync(join(dir, INFO))).toBe(false);
    await createBootstrapToken({ dir });
    const { files } = await rotateCA('start', { dir, issuer: 'etcd' });
    expect(files.filter(({ path }) => path.includes('tokens/'))).toEqual([]);
  });
});

it('rotate sa names its own folder in the command that publishes the keys', async () => {
  const dir = await clusterFolder();
  const result = await rotateServiceAccountKey('start', { dir });
  expect(commandsIn(result)).toContain(`pki export jwks --dir ${dir}`);
});

it.each([
  ['rotate sa', (dir) => rotateServiceAccountKey('start', { dir })],
  ['renew --include-ca', (dir) => renew({ dir, includeCA: true, within: '11y', caExpiry: '20y' })],
])('%s names the bindings of a user that it drops, as apply no longer will', async (_, change) => {
  const dir = await clusterFolder();
  await addUser({ dir, name: 'ada', clusterRoles: ['view'], clusterWide: true });
  editCluster(dir, (config) => (config.users = [{ name: 'dodo' }]));
  expect(commandsIn(await change(dir)).join('\n')).toMatch(
    /kubectl delete clusterrolebinding \S*ada/,
  );
});

it('a stage that applies an edit says which flags it changes', async () => {
  const dir = await clusterFolder();
  editCluster(dir, (config) => (config.encryption = true));
  const result = await rotateServiceAccountKey('start', { dir });
  expect(stepsIn(result, 'update-flags')).toMatchObject([
    { node: 'cp-1', components: ['kube-apiserver'] },
  ]);
});
