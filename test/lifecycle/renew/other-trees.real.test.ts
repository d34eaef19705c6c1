import * as fs from 'node:fs';
import { join } from 'node:path';
import fc from 'fast-check';
import { beforeAll, expect, it } from 'vitest';
import { parse, parseAllDocuments } from 'yaml';
import { renew } from '../../../src/operations/renew.ts';
import { rotateCA, rotateServiceAccountKey } from '../../../src/operations/rotate.ts';
import { certificatePem, readCertificates } from '../../../src/x509/certificate.ts';
import { keyFingerprint, readPrivateKey } from '../../../src/x509/keys.ts';
import { credentialOf } from '../../harness/client.ts';
import { changedFiles, execOk, pki, read, snapshot, tempDir } from '../../harness/pki.ts';
import { describeWith, program } from '../../harness/programs.ts';
import { cfsslTree, kubeadmTree } from '../../harness/trees.ts';
import {
  certificateIn,
  certificatesIn,
  copyOf,
  DAY,
  hashes,
  inDays,
  isSignedBy,
  lengthOf,
  NEW_KEY,
  opensslIn,
  trustedBy,
} from '../reissue/support.ts';
import { handedOut, stepsIn } from '../../rollout/support.ts';

const files = (dir) => snapshot(dir, { state: false });

describeWith(['openssl'], 'a folder made with openssl', () => {
  const EXTENSIONS = [
    'subjectAltName=DNS:a.example,IP:::1,email:a@example.com,URI:spiffe://x/y,RID:1.2.3.4,otherName:1.2.3.5;UTF8:other',
    'extendedKeyUsage=clientAuth,1.2.3.6',
    '1.2.3.7=critical,ASN1:UTF8String:private',
    'authorityKeyIdentifier=keyid,issuer:always',
  ];
  let made;
  beforeAll(async () => {
    made = tempDir({
      rich: EXTENSIONS.join('\n'),
      bare: 'subjectKeyIdentifier=none\nauthorityKeyIdentifier=none\nkeyUsage=digitalSignature',
    });
    const openssl = opensslIn(made);
    await openssl(`req -x509 ${NEW_KEY} -keyout root.key -out root.crt -subj /CN=root -days 900`);
    for (const name of ['rich', 'bare']) {
      await openssl(
        `req -new ${NEW_KEY} -keyout ${name}.key -multivalue-rdn -utf8 -subj /O=b+O=a/CN=渡渡-${name} -out ${name}.csr`,
      );
      await openssl(
        `x509 -req -in ${name}.csr -CA root.crt -CAkey root.key -days 30 -extfile ${name} -out ${name}.crt`,
      );
    }
  });

  it('keeps the subject, every SAN and every extension, and adds missing key identifiers', async () => {
    const dir = copyOf(made);
    await renew({ paths: [dir], all: true });
    const [old, next] = [made, dir].map((folder) => certificateIn(folder, 'rich.crt'));
    expect(next.serial).not.toBe(old.serial);
    for (const part of ['subject', 'publicKey', 'extensions'])
      expect(next[part]).toEqual(old[part]);
    expect(lengthOf(next)).toBe(30 * DAY);
    expect(certificateIn(made, 'bare.crt').authorityKeyId).toBeUndefined();
    expect(certificateIn(dir, 'bare.crt')).toMatchObject({
      authorityKeyId: certificateIn(dir, 'root.crt').subjectKeyId,
      subjectKeyId: expect.any(Buffer),
    });
  });

  it("keeps the CA's serial where a leaf names it, so that the leaf as it was still verifies", async () => {
    const dir = copyOf(made);
    await renew({ paths: [dir], includeCA: true, within: '3y', caExpiry: '10y' });
    const [old, next] = [made, dir].map((folder) => certificateIn(folder, 'root.crt'));
    expect([next.serial, next.subjectKeyId]).toEqual([old.serial, old.subjectKeyId]);
    const later = Math.floor(Date.now() / 1000) + 60;
    expect(next.notAfter > inDays(3600)).toBe(true);
    expect(
      await opensslIn(dir)(
        `verify -ignore_critical -attime ${later} -CAfile root.crt ${made}/rich.crt`,
      ),
    ).toContain('OK');
  });

  it('keeps DER, base64, CRLF, text around a block, a key in the same file, modes and links', async () => {
    const dir = copyOf(made);
    const forms = (pem) => ({
      'a.der': readCertificates(pem)[0].der,
      'b.b64': `${btoa(pem).replace(/.{76}/g, '$&\n').trimEnd()}\n`,
      'c.pem': `\uFEFFnoté\n${pem}after\n`.replaceAll('\n', '\r\n'),
      'd.pem': read(made, 'rich.key') + pem + read(made, 'root.crt'),
      'elsewhere/e.pem': pem.trimEnd(),
    });
    fs.mkdirSync(join(dir, 'elsewhere'));
    for (const [name, content] of Object.entries(forms(read(made, 'rich.crt'))))
      fs.writeFileSync(join(dir, name), content, { mode: 0o640 });
    fs.symlinkSync('elsewhere/e.pem', join(dir, 'link.pem'));
    await renew({ paths: [dir], all: true });
    expect(read(dir, 'rich.crt')).not.toBe(read(made, 'rich.crt'));
    for (const [name, content] of Object.entries(forms(read(dir, 'rich.crt')))) {
      expect(fs.readFileSync(join(dir, name)), name).toEqual(Buffer.from(content));
      expect(fs.statSync(join(dir, name)).mode & 0o777).toBe(0o640);
    }
    expect(fs.readlinkSync(join(dir, 'link.pem'))).toBe('elsewhere/e.pem');
  });

  it('renews one file with the CA beside it, and with --rekey its key, in PKCS#8 as before', async () => {
    const dir = copyOf(made);
    const before = files(dir);
    await renew({ paths: [join(dir, 'bare.crt')], all: true, rekey: true });
    expect(changedFiles(before, files(dir))).toEqual(['bare.crt', 'bare.key']);
    expect(read(dir, 'bare.key')).toMatch(/^-----BEGIN PRIVATE KEY/);
    expect(readPrivateKey(read(dir, 'bare.key')).publicKey).toEqual(
      certificateIn(dir, 'bare.crt').publicKey,
    );
  });

  it("does not sign a forgery that bears the CA's name", async () => {
    const [dir, forger] = [copyOf(made), copyOf(made)];
    const openssl = opensslIn(forger);
    await openssl(`req -x509 ${NEW_KEY} -keyout root.key -out root.crt -subj /CN=root -days 900`);
    await openssl(
      `x509 -req -in bare.csr -CA root.crt -CAkey root.key -days 1 -extfile bare -out ${dir}/forged.crt`,
    );
    const forged = read(dir, 'forged.crt');
    const { code, stdout } = await pki(['renew', dir, '--all']);
    expect([code, read(dir, 'forged.crt')]).toEqual([1, forged]);
    expect(stdout).toMatch(/no CA at hand signed it .*\n.*forged.crt/);
  });

  it('changes only the certificate in a kubeconfig, however that is written', async () => {
    const old = btoa(read(made, 'rich.crt'));
    const scalars = [
      (text) => text,
      (text) => `"${text}"`,
      (text) => `'${text}'`,
      (text) => `|-\n      ${text}`,
    ];
    const style = fc.record({
      scalar: fc.constantFrom(...scalars),
      mark: fc.constantFrom('', '\uFEFF'),
      lineEnd: fc.constantFrom('\n', '\r\n'),
      comment: fc.constantFrom('# mine', `# was: ${old}`),
      json: fc.boolean(),
    });
    const render = ({ scalar, mark, lineEnd, comment, json }, data) => {
      const text = `${comment}\nkind:   Config\nusers:\n- name: other\n  user: {token: abc}\n\n- name: me\n  user:\n    client-certificate-data: ${scalar(data)}\n    unknown: 010\n`;
      return json ? JSON.stringify(parse(text)) : mark + text.replaceAll('\n', lineEnd);
    };
    const keepsTheRest = async (chosen) => {
      const dir = copyOf(made);
      fs.writeFileSync(join(dir, 'config'), render(chosen, old));
      await renew({ paths: [dir], all: true });
      expect(read(dir, 'config')).toBe(render(chosen, btoa(read(dir, 'rich.crt'))));
    };
    await fc.assert(fc.asyncProperty(style, keepsTheRest), { seed: 4, numRuns: 30 });
  });

  it('rewrites a value that two users share by an alias, and PEM in a ConfigMap', async () => {
    const dir = copyOf(made);
    const pem = read(made, 'rich.crt');
    const indented = pem.trimEnd().replaceAll(/^/gm, '    ');
    fs.writeFileSync(
      join(dir, 'config'),
      `kind: Config\nusers:\n- name: a\n  user: &both\n    client-certificate-data: ${btoa(pem)}\n- name: b\n  user: *both\n`,
    );
    fs.writeFileSync(
      join(dir, 'map.yaml'),
      `kind: Namespace\n---\nkind: ConfigMap\ndata:\n  block: |\n${indented}\n  quoted: ${JSON.stringify(pem)} # stays\n`,
    );
    await renew({ paths: [dir], all: true });
    const next = read(dir, 'rich.crt');
    expect(
      parse(read(dir, 'config')).users.map(({ user }) => atob(user['client-certificate-data'])),
    ).toEqual([next, next]);
    expect(parseAllDocuments(read(dir, 'map.yaml'))[1].toJS().data).toEqual({
      block: next,
      quoted: next,
    });
    expect(read(dir, 'map.yaml')).toContain('# stays');
  });

  it('rotates its one CA, whatever the names', async () => {
    const dir = copyOf(made);
    for (const step of ['start', 'switch', 'finish'])
      expect((await rotateCA(step, { paths: [dir] })).refused).toBe(false);
    expect(certificateIn(made, 'root.crt').keyUsages).toBeUndefined();
    expect(certificatesIn(dir, 'root.crt')).toMatchObject([
      { keyUsages: expect.arrayContaining(['cert sign']) },
    ]);
    expect(isSignedBy(certificateIn(dir, 'rich.crt'), certificateIn(made, 'root.crt'))).toBe(false);
    expect(await opensslIn(dir)('verify -ignore_critical -CAfile root.crt rich.crt bare.crt')).toBe(
      'rich.crt: OK\nbare.crt: OK\n',
    );
  });
});

describeWith(['kubeadm', 'openssl'], 'nodes made by kubeadm', () => {
  let first, second;
  beforeAll(async () => {
    first = await kubeadmTree();
    second = await kubeadmTree({ name: 'cp-2', shareWith: first });
  });
  const nodeOf = (tree) => join(copyOf(tree.root), 'etc/kubernetes');

  /** Has kubelet.conf name a link to a dated file, as it does once the kubelet has rotated. */
  function rotatingNode() {
    const dir = nodeOf(first);
    const folder = join(dir, '../../var/lib/kubelet/pki');
    const { cert, key } = credentialOf(join(dir, 'kubelet.conf'));
    fs.mkdirSync(folder, { recursive: true });
    for (const day of ['01', '02'])
      fs.writeFileSync(join(folder, `kubelet-client-2020-01-${day}-00-00-00.pem`), cert + key, {
        mode: 0o600,
      });
    const current = join(folder, 'kubelet-client-current.pem');
    fs.symlinkSync('kubelet-client-2020-01-02-00-00-00.pem', current);
    const text = read(dir, 'kubelet.conf').replace(
      /(client-\w+)-data: .*/g,
      '$1: /var/lib/kubelet/pki/kubelet-client-current.pem',
    );
    fs.writeFileSync(join(dir, 'kubelet.conf'), text);
    return {
      dir,
      current,
      cert,
      key,
      dated: join(folder, 'kubelet-client-2020-01-01-00-00-00.pem'),
    };
  }

  it('renews kubelet.conf too, and names the static pods to restart', async () => {
    const dir = nodeOf(first);
    const result = await renew({ paths: [dir], now: inDays(300) });
    const { files } = result;
    expect(files.map(({ path }) => path)).toContain(join(dir, 'kubelet.conf'));
    expect(files).toHaveLength(12);
    expect(stepsIn(result, 'restart')).toContainEqual(
      expect.objectContaining({
        node: 'cp-1',
        runner: { kind: 'static-pod', manifest: '/etc/kubernetes/manifests/kube-scheduler.yaml' },
      }),
    );
  });

  it('leaves a healthy kubelet its certificate, and renews one that lapsed through the link', async () => {
    const { dir, current, cert, key, dated } = rotatingNode();
    const { notes } = await renew({ paths: [dir], all: true });
    expect(notes.join()).toContain('left to the kubelet');
    expect(read(current)).toBe(cert + key);

    await renew({ paths: [dir], now: inDays(400) });
    expect(fs.lstatSync(current).isSymbolicLink()).toBe(true);
    expect(certificateIn(current).notAfter > inDays(700)).toBe(true);
    expect(read(current)).toBe(certificatePem(certificateIn(current)) + key);
    expect(read(dated)).toBe(cert + key);
  });

  it('keeps its state in the PATH that holds the CA key, in either order, or in --state-dir', async () => {
    for (const order of [(paths) => paths, (paths) => paths.toReversed()]) {
      const [keyless, keeper] = [nodeOf(second), nodeOf(first)];
      for (const name of ['ca', 'front-proxy-ca', 'etcd/ca'])
        fs.rmSync(join(keyless, `pki/${name}.key`));
      const { skipped, renewed } = await renew({ paths: order([keyless, keeper]), all: true });
      expect([skipped, renewed.length]).toEqual([[], 24]);
      expect([keyless, keeper].map((dir) => fs.existsSync(join(dir, '.pki')))).toEqual([
        false,
        true,
      ]);
    }
    const [dir, stateDir] = [nodeOf(first), join(tempDir(), 'state')];
    await renew({ paths: [dir], all: true, stateDir });
    expect([fs.existsSync(join(dir, '.pki')), fs.existsSync(join(stateDir, 'history'))]).toEqual([
      false,
      true,
    ]);
  });

  it('works inside a mounted node', async () => {
    const rootfs = copyOf(first.root);
    const { root, renewed } = await renew({ rootfs, paths: ['/etc/kubernetes'], all: true });
    expect([root, renewed.length]).toEqual([join(rootfs, 'etc/kubernetes'), 12]);
  });

  it("keeps a TLS key that the manifest names as the tokens' signer", async () => {
    const dir = nodeOf(first);
    const manifest = join(dir, 'manifests/kube-apiserver.yaml');
    fs.writeFileSync(manifest, read(manifest).replace('pki/sa.key', 'pki/apiserver.key'));
    const before = files(dir);
    const { notes } = await renew({ paths: [dir], all: true, rekey: true });
    const changed = changedFiles(before, files(dir));
    expect(changed).toEqual(
      expect.arrayContaining(['pki/apiserver.crt', 'pki/front-proxy-client.key']),
    );
    expect(changed).not.toContain('pki/apiserver.key');
    expect(notes.join()).toContain('it signs service-account tokens');
  });

  it('rotates on two nodes, changing one word of the manifest, and kubeadm accepts each stage', async () => {
    const paths = [nodeOf(first), nodeOf(second)];
    const manifest = 'manifests/kube-controller-manager.yaml';
    const text = read(paths[1], manifest);
    for (const step of ['start', 'switch', 'finish']) {
      const { rollout } = await rotateCA(step, { paths });
      // The waiting CAs lie on one node alone, so the two may install different files.
      const planes = rollout.filter(
        ({ kind, oneAtATime }) => kind === 'control-planes' && oneAtATime,
      );
      expect(planes.flatMap(({ nodes }) => nodes).sort()).toEqual(['cp-1', 'cp-2']);
      for (const name of [
        'ca.crt',
        'ca.key',
        'ca-signer.crt',
        'etcd/ca.crt',
        'etcd/ca.key',
        'front-proxy-ca.key',
      ])
        expect(read(paths[0], 'pki', name), name).toBe(read(paths[1], 'pki', name));
      const bundle = certificatesIn(paths[1], 'pki/ca.crt');
      expect(hashes(certificatesIn(paths[1], 'pki/ca-signer.crt'))).toEqual([bundle[0].sha256]);
      expect(hashes(trustedBy(paths[1], 'scheduler.conf'))).toEqual(hashes(bundle));
      expect(read(paths[1], manifest)).toBe(
        text.replace(
          'signing-cert-file=/etc/kubernetes/pki/ca.crt',
          'signing-cert-file=/etc/kubernetes/pki/ca-signer.crt',
        ),
      );
      const config = join(
        tempDir({ c: read(second.config).replace(second.pki, join(paths[1], 'pki')) }),
        'c',
      );
      expect(
        await execOk(program('kubeadm'), ['init', 'phase', 'certs', 'all', '--config', config]),
      ).not.toContain('Generating');
    }
    expect(
      Object.keys(files(paths[0]))
        .concat(Object.keys(files(paths[1])))
        .filter((name) => /next|previous/.test(name)),
    ).toEqual([]);
  });

  it("does not follow a rotation that another node's files claim", async () => {
    const [dir, other] = [nodeOf(first), (await kubeadmTree()).dir];
    await rotateCA('start', { paths: [other], issuer: 'cluster' });
    const state = JSON.parse(read(other, '.pki/rotation-ca.json'));
    state.stage = 'switched';
    state.keys[0].to = keyFingerprint(certificateIn(dir, 'pki/ca.crt').publicKey);
    fs.writeFileSync(join(other, '.pki/rotation-ca.json'), JSON.stringify(state));
    const before = [files(dir), files(other)];
    await renew({ paths: [dir, other] });
    expect([files(dir), files(other)]).toEqual(before);
  });

  it.each([[['start']], [['start', 'switch']]])(
    'brings a node that missed %j to that stage with renew',
    async (steps) => {
      const [dir, late] = [nodeOf(first), nodeOf(second)];
      for (const step of steps) await rotateCA(step, { paths: [dir] });
      await renew({ paths: [late, dir] });
      for (const name of [
        'pki/ca.crt',
        'pki/ca.key',
        'pki/ca-signer.crt',
        'pki/etcd/ca.crt',
        'pki/etcd/ca.key',
      ])
        expect(read(late, name), name).toBe(read(dir, name));
      expect(read(late, 'manifests/kube-controller-manager.yaml')).toContain('pki/ca-signer.crt');
      expect(
        isSignedBy(certificateIn(late, 'scheduler.conf'), certificateIn(dir, 'pki/ca.crt')),
      ).toBe(true);
      expect((await renew({ paths: [late, dir] })).files).toEqual([]);
    },
  );

  it('refuses a stage that leaves out a node', async () => {
    const paths = [nodeOf(first), nodeOf(second)].sort();
    await rotateCA('start', { paths });
    await expect(rotateCA('switch', { paths: [paths[0]] })).rejects.toMatchObject({
      code: 'ROTATION_REFUSED',
      message: `the rotation was started on ${paths[1]} too`,
    });
  });

  it('does not finish before a self-rotating kubelet has moved, which the roll-out says how to do', async () => {
    const { dir, current } = rotatingNode();
    const paths = [dir];
    await rotateCA('start', { paths });
    const { rollout } = await rotateCA('switch', { paths });
    const { refused, cutOff } = await rotateCA('finish', { paths });
    expect([refused, cutOff]).toMatchObject([true, [{ source: 'kubelet', path: current }]]);

    const { command } = rollout
      .flatMap(({ steps }) => steps)
      .find(({ code }) => code === 'renew-kubelets');
    expect((await pki(command.split(' ').slice(1))).code).toBe(0);
    expect((await rotateCA('finish', { paths })).stage).toBe('finished');
    expect(isSignedBy(certificateIn(current), certificateIn(dir, 'pki/ca.crt'))).toBe(true);
  });

  it('separates a token key from the CA key that doubles as one, and can go back', async () => {
    const dir = nodeOf(first);
    const [paths, manifests] = [
      [dir],
      ['kube-apiserver', 'kube-controller-manager'].map((name) =>
        join(dir, `manifests/${name}.yaml`),
      ),
    ];
    for (const path of manifests)
      fs.writeFileSync(path, read(path).replaceAll(/sa\.(key|pub)/g, 'ca.key'));
    for (const name of ['sa.key', 'sa.pub']) fs.rmSync(join(dir, 'pki', name));
    const named = () =>
      manifests.flatMap((path) =>
        Array.from(
          read(path).matchAll(/service-account-[\w-]*key-file=.*\/(.*)/g),
          ([, name]) => name,
        ),
      );
    const caKey = read(dir, 'pki/ca.key');
    fs.chmodSync(join(dir, 'pki/ca.key'), 0o640);
    await expect(rotateCA('start', { paths })).rejects.toMatchObject({
      code: 'ROTATION_REFUSED',
      hint: expect.stringContaining('pki rotate sa'),
    });

    const stages = [
      ['start', ['sa.pub', 'ca.key', 'ca.key']],
      ['switch', ['sa.pub', 'sa.key', 'sa.key']],
      ['abort', ['sa.pub', 'ca.key', 'ca.key']],
      ['switch', ['sa.pub', 'sa.key', 'sa.key']],
      ['finish', ['sa.pub', 'sa.key', 'sa.key']],
    ];
    for (const [step, expected] of stages) {
      await rotateServiceAccountKey(step, { paths });
      expect([named(), read(dir, 'pki/ca.key')], step).toEqual([expected, caKey]);
    }
    expect(fs.statSync(join(dir, 'pki/sa.key')).mode & 0o777).toBe(0o640);
    expect(read(dir, 'pki/sa.pub')).toBe(await opensslIn(dir)('pkey -in pki/sa.key -pubout'));
    expect((await rotateCA('start', { paths })).stage).toBe('started');
  });
});

describeWith(['cfssl', 'cfssljson', 'kubectl'], 'a flat folder made with cfssl', () => {
  let made;
  beforeAll(async () => (made = (await cfsslTree()).dir));

  it('gets one new pair for a file and the kubeconfig that embeds it', async () => {
    const dir = copyOf(made);
    const handOut = handedOut(await renew({ paths: [dir], all: true, rekey: true }));
    expect(read(dir, 'admin-key.pem')).not.toBe(read(made, 'admin-key.pem'));
    expect(credentialOf(join(dir, 'admin.kubeconfig'))).toMatchObject({
      cert: read(dir, 'admin.pem'),
      key: read(dir, 'admin-key.pem'),
    });
    expect(handOut).toContain(join(dir, 'kubernetes.pem'));
  });

  it('has a stale copy take the certificate that replaced it', async () => {
    const dir = copyOf(made);
    const { notes } = await renew({ paths: [join(dir, 'admin.pem')], now: inDays(300) });
    expect(notes.join()).toContain('admin.kubeconfig');
    const renewed = read(dir, 'admin.pem');
    await renew({ paths: [dir], now: inDays(301) });
    expect([credentialOf(join(dir, 'admin.kubeconfig')).cert, read(dir, 'admin.pem')]).toEqual([
      renewed,
      renewed,
    ]);
  });

  it('keeps a key file that a certificate outside the PATHs needs, but not for a copy with its own', async () => {
    const dir = copyOf(made);
    const paths = [join(dir, 'admin.pem')];
    await renew({ paths, all: true });
    fs.copyFileSync(join(made, 'admin.pem'), join(dir, 'earlier.pem'));
    expect((await renew({ paths, all: true, rekey: true })).notes.join()).toContain(
      'has the same key',
    );
    expect(read(dir, 'admin-key.pem')).toBe(read(made, 'admin-key.pem'));
    fs.rmSync(join(dir, 'earlier.pem'));
    await renew({ paths, all: true, rekey: true });
    expect(read(dir, 'admin-key.pem')).not.toBe(read(made, 'admin-key.pem'));
    expect(read(dir, 'admin.kubeconfig')).toBe(read(made, 'admin.kubeconfig'));
  });

  it('asks which key signs tokens, and warns of it before a CA is replaced', async () => {
    const paths = [copyOf(made)];
    await expect(rotateServiceAccountKey('start', { paths })).rejects.toMatchObject({
      code: 'KEY_MISSING',
      hint: expect.stringContaining('`key`'),
    });
    const { rollout } = await rotateCA('start', { paths, force: true });
    expect(rollout[0].steps).toMatchObject([
      { code: 'check-token-key', text: expect.stringContaining('voids every token') },
    ]);
    expect(rollout[1].steps).toContainEqual(
      expect.objectContaining({
        action: 'set-flag',
        flag: 'cluster-signing-cert-file',
        file: 'ca-signer.crt',
      }),
    );
  });
});
