import * as fs from 'node:fs';
import { join } from 'node:path';
import { expect, it } from 'vitest';
import * as pki from '../../../src/index.ts';
import { parseCrl } from '../../../src/x509/crl.ts';
import { readPrivateKey } from '../../../src/x509/keys.ts';
import { createRequest } from '../../../src/x509/request.ts';
import { certificateAt, CONTROL_PLANE, editCluster, newCluster } from '../../harness/cluster.ts';
import { read, tempDir } from '../../harness/pki.ts';

const STEM = 'nodes/cp-1/pki/etcd/healthcheck-client';
const [CLIENT, KEY] = [`${STEM}.crt`, `${STEM}.key`];
const MEMBER_LIST = 'nodes/cp-1/pki/etcd/ca.crl';
const listed = (dir) =>
  parseCrl(fs.readFileSync(join(dir, MEMBER_LIST))).revoked.map(({ serial }) => serial);
const remove = (dir, path) => fs.rmSync(join(dir, path), { recursive: true });

/** A cluster with a revoked key, and a backup from before the revocation. */
async function afterRevocation() {
  const [dir, backup] = [await newCluster(), tempDir()];
  fs.cpSync(dir, backup, { recursive: true });
  const leaked = certificateAt(dir, CLIENT);
  const request = await createRequest(leaked.subject, [], readPrivateKey(read(dir, KEY)));
  // The fingerprint is written as openssl prints it.
  await pki.revoke({ dir, certificates: [leaked.sha256.toUpperCase().match(/../g).join(':')] });
  const restore = (path) => fs.cpSync(join(backup, path), join(dir, path), { recursive: true });
  return { dir, leaked, restore, csr: join(tempDir({ 'x.csr': request }), 'x.csr') };
}

it.each(['lost', 'restored'])('keeps a key revoked when .pki is %s', async (fate) => {
  const { dir, leaked, restore, csr } = await afterRevocation();
  remove(dir, '.pki');
  if (fate === 'restored') restore('.pki');
  [CLIENT, KEY].forEach(restore);
  await pki.renew({ dir, all: true });
  expect(certificateAt(dir, CLIENT).sha256).toBe(leaked.sha256);
  await pki.apply({ dir });
  expect(certificateAt(dir, CLIENT).publicKey).not.toEqual(leaked.publicKey);
  expect(listed(dir)).toEqual([leaked.serial]);
  await expect(pki.addUser({ dir, name: 'eve', csr })).rejects.toThrow('its key was revoked');
  expect((await pki.apply({ dir })).files).toEqual([]);
});

it("takes no entry from the members' list when ca/ and the record are restored", async () => {
  const { dir, leaked, restore } = await afterRevocation();
  for (const path of ['ca', '.pki/issued.jsonl']) {
    remove(dir, path);
    restore(path);
  }
  await pki.apply({ dir });
  expect(listed(dir)).toEqual([leaked.serial]);
});

it('revokes a member that leaves after .pki was lost', async () => {
  const second = { name: 'cp-2', addresses: ['127.0.0.2'], roles: ['etcd'] };
  const dir = await newCluster({ nodes: [CONTROL_PLANE, second] });
  remove(dir, '.pki');
  editCluster(dir, ({ nodes }) => nodes.pop());
  await pki.apply({ dir });
  expect(listed(dir)).toContain(certificateAt(dir, 'nodes/cp-2/pki/etcd/peer.crt').serial);
  expect(listed(dir)).not.toContain(certificateAt(dir, CLIENT).serial);
});

it("refuses a revoked key when the CA is named by links to the cluster's files", async () => {
  const { dir, csr } = await afterRevocation();
  const [caCert, caKey] = ['ca.crt', 'ca.key'].map((name) => {
    const link = join(tempDir(), name);
    fs.symlinkSync(join(dir, 'ca/etcd', name), link);
    return link;
  });
  const args = ['sign', '-ca', caCert, '-ca-key', `file:${caKey}`, csr];
  await expect(pki.cfssl({ args })).rejects.toThrow('its key was revoked');
  const out = join(tempDir(), 'x');
  await expect(pki.issue({ profile: 'user', cn: 'x', csr, out, caCert, caKey })).rejects.toThrow(
    'its key was revoked',
  );
});
