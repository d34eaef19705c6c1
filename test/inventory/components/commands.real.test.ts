import * as fs from 'node:fs';
import { join } from 'node:path';
import { beforeAll, expect, it } from 'vitest';
import { canI, renew, rotateCA, rotateServiceAccountKey } from '../../../src/index.ts';
import { readCertificates } from '../../../src/x509/certificate.ts';
import { patient, serious } from '../../doctor/patients.ts';
import { read, snapshot } from '../../harness/pki.ts';
import { describeWith } from '../../harness/programs.ts';
import { kubeadmTree } from '../../harness/trees.ts';

const API = 'kube-apiserver';
const PKI = '/etc/kubernetes/pki';

describeWith(['kubeadm'], "commands that rely on an API server's settings", () => {
  let tree;
  beforeAll(async () => (tree = await kubeadmTree()));
  const node = () => patient(tree.root, 'etc/kubernetes');

  it('renew and rotate an SNI pair, whatever its files are called', async () => {
    const p = node();
    await p.sign('pki/sni', {
      ca: 'pki/ca',
      cn: 'api',
      sans: ['api.example.com'],
      usages: ['signing', 'server auth'],
    });
    fs.renameSync(p.at('pki/sni.key'), p.at('pki/front.key'));
    p.flags(API, `set --tls-sni-cert-key=${PKI}/sni.crt,${PKI}/front.key`);
    p.edit('admin.conf', /server: .*/, 'server: https://api.example.com:6443');
    const [paths, key] = [[p.dir], p.read('pki/front.key')];
    const leaf = () => readCertificates(p.read('pki/sni.crt'))[0];
    const first = leaf();

    await renew({ paths, all: true, rekey: true });
    expect(p.read('pki/front.key')).not.toBe(key);
    expect(leaf().sans).toEqual(first.sans);
    const renewed = leaf();
    for (const step of ['start', 'switch']) await rotateCA(step, { paths });
    await rotateCA('finish', { paths, force: true });
    expect(leaf().sha256).not.toBe(renewed.sha256);
    expect(serious(await p.examine())).toEqual([]);
  });

  it('leave the tokens to an external signer, and rotate the CAs beside it', async () => {
    const p = node();
    p.flags(API, 'remove --service-account-key-file --service-account-signing-key-file');
    p.flags(API, 'set --service-account-signing-endpoint=/run/signer.sock');
    const before = snapshot(p.root, { state: false });
    await expect(rotateServiceAccountKey('start', { paths: [p.dir] })).rejects.toThrow(
      /external signer/,
    );
    expect(snapshot(p.root, { state: false })).toEqual(before);

    p.flags('kube-controller-manager', 'remove --service-account-private-key-file');
    p.remove('pki/sa.key', 'pki/sa.pub');
    await rotateCA('start', { paths: [p.dir] });
    expect(readCertificates(p.read('pki/ca.crt'))).toHaveLength(2);
  });

  it('edit a flag in the file that counts, and in no unit that it overrides', async () => {
    const p = node();
    const name = 'kube-controller-manager';
    const flags = `--cluster_signing_cert_file=${PKI}/ca.crt --cluster-signing-key-file=${PKI}/ca.key`;
    const unit = `[Service]\nExecStart=/bin/${name} ${flags.replaceAll('_', '-')}\n`;
    p.remove(`manifests/${name}.yaml`);
    p.write(`../systemd/system/${name}.service`, unit);
    p.write(
      `../systemd/system/${name}.service.d/a.conf`,
      `[Service]\nEnvironmentFile=/etc/args\nExecStart=\nExecStart=/bin/sh -c 'exec ${name} $ARGS'\n`,
    );
    p.write('../args', `ARGS="${flags}"\n`);
    await rotateCA('start', { paths: ['/'], rootfs: p.root });
    expect(read(join(p.root, 'etc/args'))).toContain(`cert_file=${PKI}/ca-signer.crt `);
    expect(p.read(`../systemd/system/${name}.service`)).toBe(unit);
  });

  it('let anyone in under AlwaysAllow only if a configuration file says so', async () => {
    const p = node();
    const ask = () => canI({ dir: p.dir, anonymous: true, verb: 'list', resource: 'secrets' });
    p.flags(API, 'set --authorization-mode=AlwaysAllow');
    expect(await ask()).toMatchObject({ answer: 'no' });
    p.write('pki/authn.yaml', 'kind: AuthenticationConfiguration\nanonymous: {enabled: true}\n');
    p.flags(API, `set --authentication-config=${PKI}/authn.yaml`);
    expect(await ask()).toMatchObject({ answer: 'yes' });
  });
});
