import * as fs from 'node:fs';
import { join } from 'node:path';
import { describe, expect, it } from 'vitest';
import * as pki from '../../../src/index.ts';
import { parseCrl } from '../../../src/x509/crl.ts';
import { generateKey, readPrivateKey } from '../../../src/x509/keys.ts';
import { createRequest } from '../../../src/x509/request.ts';
import { verifySignature } from '../../../src/x509/signature.ts';
import { certificateAt, CONTROL_PLANE, editCluster, newCluster } from '../../harness/cluster.ts';
import { pki as runPki, read, snapshot, tempDir } from '../../harness/pki.ts';

const STEM = 'nodes/cp-1/pki/etcd/healthcheck-client';
const CLIENT = `${STEM}.crt`;
const crlIn = (dir) => parseCrl(fs.readFileSync(join(dir, 'ca/etcd/ca.crl')));
const listed = (dir) =>
  crlIn(dir)
    .revoked.map(({ serial }) => serial)
    .sort();
const serials = (certificates) => certificates.map(({ serial }) => serial).sort();

async function renewed(dir, options = {}) {
  await pki.renew({ dir, all: true, ...options });
  return certificateAt(dir, CLIENT);
}

async function requestFile(dir, pem) {
  const { subject } = certificateAt(dir, CLIENT);
  const request = await createRequest(subject, [], readPrivateKey(pem));
  return join(tempDir({ 'x.csr': request }), 'x.csr');
}

/** Leaves the record as release 0.1.0 wrote it. */
function forgetKeyIds(dir) {
  const path = join(dir, '.pki/issued.jsonl');
  fs.writeFileSync(path, read(path).replace(/,"keyId":"\w+"/g, ''));
}

describe.each([
  ['with key IDs', () => {}],
  ['without key IDs', forgetKeyIds],
  [
    'without key IDs or a history',
    (dir) => {
      forgetKeyIds(dir);
      fs.rmSync(join(dir, '.pki/history'), { recursive: true });
    },
  ],
])('a record %s', (_, age) => {
  it.each([0, 1, 2])('loses all on a key, when certificate %i of three is named', async (index) => {
    const dir = await newCluster();
    const all = [certificateAt(dir, CLIENT), await renewed(dir), await renewed(dir)];
    const csr = await requestFile(dir, read(dir, `${STEM}.key`));
    age(dir);
    const result = await pki.revoke({ dir, certificates: [all[index].sha256] });
    expect([listed(dir), serials(result.revoked)]).toEqual([serials(all), serials(all)]);
    expect(certificateAt(dir, CLIENT).publicKey).not.toEqual(all[0].publicKey);
    expect((await pki.apply({ dir })).files).toEqual([]);
    const out = join(tempDir(), 'x');
    await expect(pki.issue({ dir, profile: 'user', cn: 'x', csr, out })).rejects.toThrow(
      'its key was revoked',
    );
  });
});

it('spares the key that has already replaced the leaked one', async () => {
  const dir = await newCluster();
  const [first, second] = [certificateAt(dir, CLIENT), await renewed(dir, { rekey: true })];
  forgetKeyIds(dir);
  await pki.revoke({ dir, certificates: [first.sha256] });
  expect([listed(dir), certificateAt(dir, CLIENT).sha256]).toEqual([[first.serial], second.sha256]);
});

it('finds the key under another name, and under the CA before this one', async () => {
  const dir = await newCluster();
  const old = join(tempDir({ 'old.crt': read(dir, CLIENT) }), 'old.crt');
  const csr = await requestFile(dir, read(dir, `${STEM}.key`));
  for (const step of ['start', 'switch', 'finish']) await pki.rotateCA(step, { dir });
  const other = await pki.issue({
    dir,
    profile: 'user',
    cn: 'x',
    issuer: 'etcd',
    csr,
    out: join(tempDir(), 'x'),
  });
  await pki.revoke({ dir, certificates: [old] });
  expect(listed(dir)).toEqual([other.serial]);
});

it('never certifies a revoked key again', async () => {
  const dir = await newCluster();
  const csr = await requestFile(dir, (await generateKey('ecdsa-p256')).pem);
  await pki.addUser({ dir, name: 'eve', csr });
  const pair = ['crt', 'key'].map((ending) => [
    `${STEM}.${ending}`,
    read(dir, `${STEM}.${ending}`),
  ]);
  const leaked = certificateAt(dir, CLIENT);
  const certificates = ['users/eve.conf', CLIENT].map((path) => join(dir, path));
  const { notes } = await pki.revoke({ dir, certificates });
  expect(notes).toEqual([expect.stringContaining('user eve has no certificate')]);

  const [before, out] = [snapshot(dir), tempDir()];
  const request = { profile: 'user', cn: 'x', csr, out: join(out, 'x') };
  const caFiles = { caCert: join(dir, 'ca/ca.crt'), caKey: join(dir, 'ca/ca.key') };
  for (const attempt of [
    () => pki.addUser({ dir, name: 'mallory', csr }),
    () => pki.issue({ dir, ...request }),
    () => pki.issue({ dir, ...request, dryRun: true }),
    () => pki.issue({ ...caFiles, ...request }),
  ])
    await expect(attempt()).rejects.toThrow('its key was revoked');
  await expect(pki.undo({ path: dir })).rejects.toThrow('is final');
  expect([snapshot(dir), fs.readdirSync(out)]).toEqual([before, []]);

  for (const [path, content] of pair) fs.writeFileSync(join(dir, path), content);
  const adopted = tempDir();
  await pki.init({ dir: adopted, from: [dir] });
  await pki.apply({ dir });
  for (const folder of [dir, adopted]) {
    expect(certificateAt(folder, CLIENT).publicKey).not.toEqual(leaked.publicKey);
    expect(listed(folder)).toEqual([leaked.serial]);
  }

  for (const step of ['start', 'switch', 'finish']) await pki.rotateCA(step, { dir });
  expect(fs.existsSync(join(dir, 'users/eve.conf'))).toBe(false);
  expect(verifySignature(crlIn(dir), certificateAt(dir, 'ca/etcd/ca.crt').publicKey)).toBe(true);

  const { publicKey } = await generateKey('ecdsa-p256');
  editCluster(dir, ({ users }) => (users[0].publicKey = publicKey.toString('base64')));
  await pki.apply({ dir });
  expect(certificateAt(dir, 'users/eve.conf').publicKey).toEqual(publicKey);
});

it('writes a lost list again from the record', async () => {
  const dir = await newCluster();
  const { revoked } = await pki.revoke({ dir, certificates: [join(dir, CLIENT)] });
  fs.rmSync(join(dir, 'ca/etcd/ca.crl'));
  await pki.apply({ dir });
  expect(listed(dir)).toEqual(serials(revoked));
});

describe('a node that loses its access to etcd', () => {
  const MEMBER = ['etcd/server', 'etcd/peer', 'etcd/healthcheck-client'];
  const API_SERVER = ['apiserver-etcd-client'];
  const twoPlanes = () =>
    newCluster({ endpoint: 'lb', nodes: [CONTROL_PLANE, { ...CONTROL_PLANE, name: 'cp-2' }] });
  const held = (dir, stems) =>
    stems.map((stem) => certificateAt(dir, `nodes/cp-2/pki/${stem}.crt`));

  it.each([
    ['leaves', (nodes) => nodes.pop(), [...MEMBER, ...API_SERVER]],
    ['is no longer a member', (nodes) => (nodes[1].roles = ['control-plane']), MEMBER],
    ['is no longer a control plane', (nodes) => (nodes[1].roles = ['etcd']), API_SERVER],
    [
      'leaves, and whose folder is deleted',
      (nodes, dir) => fs.rmSync(join(dir, 'nodes', nodes.pop().name), { recursive: true }),
      [...MEMBER, ...API_SERVER],
    ],
  ])('is revoked, with its earlier keys, when it %s', async (_, edit, stems) => {
    const dir = await twoPlanes();
    const earlier = held(dir, stems);
    await renewed(dir, { rekey: true });
    const all = serials([...earlier, ...held(dir, stems)]);
    editCluster(dir, ({ nodes }) => edit(nodes, dir));
    const { issued, retired, rollout } = await pki.apply({ dir });
    expect([listed(dir), issued]).toEqual([all, []]);
    expect(retired.filter(({ serial }) => all.includes(serial))).toEqual([]);
    expect(JSON.stringify(rollout).includes('etcdctl member remove')).toBe(stems !== API_SERVER);
    expect(fs.existsSync(join(dir, 'nodes/cp-1/pki/etcd/ca.crl'))).toBe(true);
    expect((await pki.apply({ dir })).files).toEqual([]);
  });

  it('is left to the outside CA, which is told every serial', async () => {
    const dir = await twoPlanes();
    const all = serials(held(dir, [...MEMBER, ...API_SERVER]));
    editCluster(dir, (config) => {
      config.externalCA = true;
      config.nodes.pop();
    });
    const { notes } = await pki.apply({ dir });
    for (const serial of all) expect(notes[0]).toContain(serial);
    expect(fs.existsSync(join(dir, 'ca/etcd/ca.crl'))).toBe(false);
  });
});

it('asks an outside CA for a new key, and imports nothing for a revoked one', async () => {
  const dir = await newCluster();
  const [certificate, key] = ['crt', 'key'].map((ending) => read(dir, `${STEM}.${ending}`));
  await pki.revoke({ dir, certificates: [join(dir, CLIENT)] });
  editCluster(dir, (config) => (config.externalCA = true));
  const pending = join(dir, 'ca/pending/cp-1_etcd_healthcheck-client.key');
  fs.mkdirSync(join(dir, 'ca/pending'));
  fs.writeFileSync(pending, key);
  const paths = [tempDir({ 'signed.crt': certificate })];
  await expect(pki.importCertificates({ dir, paths })).rejects.toThrow('its key was revoked');
  await pki.requestCertificates({ dir });
  expect(read(pending)).not.toBe(key);
});

it('does not say that deleting bindings stops a member of system:masters', async () => {
  const cwd = await newCluster();
  const { stderr } = await runPki(['ca', 'revoke', 'users/super-admin.conf'], { cwd });
  expect(stderr).toMatch(/system:masters need none. To shut it out, .* pki rotate ca start/);
});
