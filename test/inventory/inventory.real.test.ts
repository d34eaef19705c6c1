import * as fs from 'node:fs';
import { join, relative } from 'node:path';
import { beforeAll, expect, test } from 'vitest';
import { findChain, findIssuer } from '../../src/inventory/chains.ts';
import { readInventory } from '../../src/inventory/inventory.ts';
import { inScope } from '../../src/inventory/model.ts';
import { findPrivateKey, tokenKeys } from '../../src/inventory/pairing.ts';
import {
  findAuthorityNames,
  findNodeHostname,
  certificateRoles,
} from '../../src/inventory/roles.ts';
import { execOk, read, tempDir } from '../harness/pki.ts';
import { describeWith } from '../harness/programs.ts';
import { cfsslTree, kubeadmTree } from '../harness/trees.ts';
import { fileAt, foundIn } from './fixtures.ts';

const usersOf = (file) => file.uses.map(({ component, flag }) => `${component?.name} ${flag}`);

function copyOf(dir) {
  const copy = tempDir();
  fs.cpSync(dir, copy, { recursive: true });
  return copy;
}

describeWith(['kubeadm', 'openssl'], 'a kubeadm node', () => {
  let tree;
  beforeAll(async () => (tree = await kubeadmTree()));

  const ways = {
    'under its root': () => [[tree.dir]],
    'with --rootfs': () => [['/etc/kubernetes'], { rootfs: tree.root }],
    'copied to another folder': () => [[copyOf(tree.dir)]],
  };
  test.each(Object.keys(ways))('%s has its roles, keys and flags found', async (way) => {
    const inventory = await readInventory(...ways[way]());
    expect(inventory.problems).toEqual([]);
    expect(inventory.nodes.map(findNodeHostname)).toEqual(['cp-1']);
    expect(inventory.certificates).toHaveLength(15);
    expect(inventory.certificates.map((found) => findPrivateKey(inventory, found).state)).toEqual(
      Array(15).fill('present'),
    );
    expect(inventory.certificates.flatMap(certificateRoles).sort().join(' ')).toBe(
      'admin apiserver apiserver-etcd-client apiserver-kubelet-client controller-manager ' +
        'etcd-healthcheck-client etcd-peer etcd-server front-proxy-client kubelet-client scheduler super-admin',
    );
    const signer = (name) =>
      findAuthorityNames(findIssuer(inventory, foundIn(inventory, name).certificate));
    expect(['admin.conf', 'peer.crt', 'front-proxy-client.crt'].map(signer)).toEqual([
      ['cluster'],
      ['etcd'],
      ['front-proxy'],
    ]);
    expect(foundIn(inventory, 'pki/ca.crt').copies).toHaveLength(6);
    expect(usersOf(fileAt(inventory, 'etcd/ca.crt'))).toEqual([
      'etcd trusted-ca-file',
      'etcd peer-trusted-ca-file',
      'kube-apiserver etcd-cafile',
    ]);
    expect(tokenKeys(inventory)).toMatchObject([
      {
        signs: [{ file: fileAt(inventory, 'sa.key') }],
        verifies: [{ file: fileAt(inventory, 'sa.pub') }],
      },
    ]);
  });

  test("without manifests, kubeadm's names say what uses a file", async () => {
    const dir = copyOf(tree.pki);
    fs.writeFileSync(join(dir, 'encryption.yaml'), 'kind: EncryptionConfiguration');
    const inventory = await readInventory([dir]);
    expect(usersOf(fileAt(inventory, 'encryption.yaml'))).toEqual([
      'kube-apiserver encryption-provider-config',
    ]);
    expect(usersOf(fileAt(inventory, 'apiserver.key'))).toEqual([
      'kube-apiserver tls-private-key-file',
    ]);
    expect(inventory.nodes[0].components.map(({ runBy }) => runBy)).toEqual(['assumed', 'assumed']);
  });

  test.each(['pki/etcd/peer.crt', 'scheduler.conf'])(
    '%s alone has its issuer and keys nearby',
    async (name) => {
      const inventory = await readInventory([join(tree.dir, name)]);
      expect(inventory.files.filter(inScope).map(({ path }) => relative(tree.dir, path))).toEqual([
        name,
      ]);
      const { certificate } = foundIn(inventory, name);
      expect(findChain(inventory, certificate)).toHaveLength(2);
      expect(findPrivateKey(inventory, findIssuer(inventory, certificate)).state).toBe('present');
    },
  );

  test("a CA's key is absent, unreadable, encrypted or mismatched", async () => {
    const dir = copyOf(tree.pki);
    const stateWith = async (key) => {
      if (key === undefined) fs.rmSync(join(dir, 'ca.key'));
      else fs.writeFileSync(join(dir, 'ca.key'), key);
      const inventory = await readInventory([dir]);
      return findPrivateKey(inventory, foundIn(inventory, `${dir.slice(1)}/ca.crt`)).state;
    };
    const encrypt = ['pkcs8', '-topk8', '-passout', 'pass:secret', '-in', join(tree.pki, 'ca.key')];
    expect(await stateWith(await execOk('openssl', encrypt))).toBe('encrypted');
    expect(await stateWith(read(tree.pki, 'sa.key'))).toBe('mismatched');
    expect(await stateWith(read(tree.pki, 'ca.key').slice(0, 80))).toBe('unreadable');
    expect(await stateWith('')).toBe('unreadable');
    expect(await stateWith(undefined)).toBe('absent');
  });
});

describeWith(['cfssl', 'cfssljson', 'kubectl'], 'a flat cfssl folder', () => {
  test('its systemd units show one CA in every part, and its key signing tokens', async () => {
    const { dir, flags } = await cfsslTree();
    for (const [name, list] of Object.entries(flags)) {
      fs.writeFileSync(
        join(dir, `${name}.service`),
        `[Service]\nExecStart=/usr/bin/${name} \\\n  ${list.join(' \\\n  ')}\n`,
      );
    }
    const inventory = await readInventory([dir]);
    expect(inventory.problems).toEqual([]);
    const ca = foundIn(inventory, 'ca.pem');
    expect(findAuthorityNames(ca)).toEqual(['cluster', 'etcd']);
    expect(certificateRoles(foundIn(inventory, 'kubernetes.pem'))).toEqual([
      'etcd-server',
      'apiserver',
      'apiserver-etcd-client',
    ]);
    expect(tokenKeys(inventory).map(({ publicKey }) => publicKey)).toEqual([
      ca.certificate.publicKey,
    ]);
    expect(fileAt(inventory, 'token.csv').kind).toBe('token-file');
    expect(
      foundIn(inventory, 'admin.pem').copies.map(({ container }) => container.embedded?.field),
    ).toEqual(['client-certificate-data', undefined]);
  });
});
