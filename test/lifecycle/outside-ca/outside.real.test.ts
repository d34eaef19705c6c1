import * as fs from 'node:fs';
import { join } from 'node:path';
import { afterAll, beforeAll, describe, expect, it } from 'vitest';
import { apply } from '../../../src/operations/apply.ts';
import { importCertificates } from '../../../src/operations/ca/import.ts';
import { requestCertificates } from '../../../src/operations/ca/request.ts';
import { readCertificates } from '../../../src/x509/certificate.ts';
import { credentialOf, request } from '../../harness/client.ts';
import {
  certificateAt,
  CONTROL_PLANE,
  editCluster,
  filesIn,
  newCluster,
} from '../../harness/cluster.ts';
import { ALL_COMPONENTS, startCluster } from '../../harness/control-plane.ts';
import { execOk, pkiOk, read, snapshot } from '../../harness/pki.ts';
import { freePort } from '../../harness/processes.ts';
import { describeWith, KUBERNETES, program } from '../../harness/programs.ts';
import { CA_EXTENSIONS, companyCA } from './company.ts';
import { installedNodes } from '../../rollout/support.ts';

async function requested(settings, options) {
  const dir = await newCluster(settings, { configOnly: true });
  await requestCertificates({ dir, ...options });
  return dir;
}

describeWith([...KUBERNETES, 'openssl', 'curl', 'python3'], 'under an outside root', () => {
  let company, dir, plane;
  beforeAll(async () => {
    const port = await freePort();
    company = await companyCA();
    dir = await newCluster({ endpoint: `https://127.0.0.1:${port}` }, { configOnly: true });
    expect(await pkiOk(['ca', 'request', '--dir', dir])).toContain('Have 3 requests');
    await pkiOk(['ca', 'import', await company.signAll(dir), '--dir', dir]);
    plane = await startCluster({ clusterDir: dir, port, components: ALL_COMPONENTS });
  });
  afterAll(() => plane?.stop());

  it("lets kubectl, curl, Node and Python's strict ssl connect", async () => {
    expect((await plane.whoami(join(dir, 'users/admin.conf'))).username).toBe('kubernetes-admin');
    const { ca } = credentialOf(join(dir, 'users/admin.conf'));
    expect(ca).toContain(read(company.root));
    for (const trust of [company.root, join(dir, 'nodes/cp-1/pki/ca-chain.crt')]) {
      expect(
        await execOk(program('curl'), ['-fsS', '--cacert', trust, `${plane.url}/readyz`]),
      ).toBe('ok');
      expect((await request(plane.url, { ca: read(trust), path: '/readyz' })).status).toBe(200);
      const script = `import ssl, sys, urllib.request
context = ssl.create_default_context(cafile=sys.argv[1])
context.verify_flags |= ssl.VERIFY_X509_STRICT
print(urllib.request.urlopen(sys.argv[2], context=context).status)`;
      expect(await execOk(program('python3'), ['-c', script, trust, `${plane.url}/readyz`])).toBe(
        '200\n',
      );
    }
  });

  it('gives 401 to system:masters from a sibling intermediate', async () => {
    await company.make('sibling', '/CN=kubernetes', { extensions: CA_EXTENSIONS });
    await company.make('intruder', '/O=system:masters/CN=intruder', { by: 'sibling' });
    const cert = ['intruder', 'sibling', 'issuing']
      .map((name) => read(company.dir, `${name}.crt`))
      .join('');
    expect(await plane.identify({ cert, key: read(company.dir, 'intruder.key') })).toBe(401);
  });

  it('renews, extends and rotates as ever', async () => {
    const run = (line) => pkiOk([...line.split(' '), '--dir', dir]);
    const expectSettled = async () => expect((await apply({ dir })).files).toEqual([]);
    await run('renew --all');
    await expectSettled();

    const first = certificateAt(dir, 'ca/ca.crt');
    await run('ca request --extend');
    await run(`ca import ${await company.signAll(dir, () => ({ days: 2500 }))}`);
    const extended = certificateAt(dir, 'nodes/cp-1/pki/ca.crt');
    expect([extended.publicKey, extended.notAfter > first.notAfter]).toEqual([
      first.publicKey,
      true,
    ]);

    await run('ca request');
    expect(await run(`ca import ${await company.signAll(dir)}`)).toContain('pki rotate ca start');
    for (const stage of ['start', 'switch', 'finish']) {
      await run(`rotate ca ${stage}`);
      await expectSettled();
    }
    const [ca, ...others] = readCertificates(read(dir, 'nodes/cp-1/pki/ca.crt'));
    expect([ca.publicKey.equals(first.publicKey), others]).toEqual([false, []]);
    await plane.restart();
    expect(
      (
        await request(plane.url, {
          ...credentialOf(plane.admin),
          ca: read(company.root),
          path: '/api',
        })
      ).status,
    ).toBe(200);
  });
});

describeWith(['openssl'], 'pki ca import', () => {
  const constrained = (subtrees) => `${CA_EXTENSIONS}nameConstraints=critical,${subtrees}\n`;
  it.each([
    ['a leaf', {}, { extensions: 'basicConstraints=CA:FALSE\n' }, 'is not a CA'],
    [
      'no keyCertSign',
      {},
      { extensions: 'basicConstraints=CA:TRUE\nkeyUsage=cRLSign\n' },
      'keyCertSign',
    ],
    [
      'a narrow EKU',
      {},
      { extensions: `${CA_EXTENSIONS}extendedKeyUsage=serverAuth\n` },
      'leaves out',
    ],
    ['an expired one', {}, { days: 0 }, 'expired on'],
    [
      'a path too long',
      { issuing: CA_EXTENSIONS.replace('TRUE', 'TRUE,pathlen:0') },
      {},
      'path length 0',
    ],
    [
      'a name not permitted',
      { issuing: constrained('permitted;DNS:corp.example') },
      {},
      'forbid cp-1',
    ],
    [
      'an excluded address',
      {},
      { extensions: constrained('excluded;IP:10.0.0.0/255.0.0.0') },
      'forbid 10.96.0.1',
    ],
    [
      'a subject not permitted',
      {
        issuing: `subjectKeyIdentifier=hash\n${constrained('excluded;dirName:name')}[name]\nCN=kubernetes\n[other]\n`,
      },
      {},
      'name constraints of a kind that Kubernetes cannot check',
    ],
  ])('refuses %s, and writes nothing', async (_, company, options, message) => {
    const dir = await requested({}, { issuers: ['cluster'] });
    const paths = [await (await companyCA(company)).signAll(dir, () => options)];
    const before = snapshot(dir);
    await expect(importCertificates({ dir, paths })).rejects.toThrow(message);
    expect(snapshot(dir)).toEqual(before);
  });

  it("refuses a chain without its root, and another folder's certificate", async () => {
    const [dir, other] = [await requested(), await requested()];
    const signed = await (await companyCA()).signAll(dir);
    await expect(importCertificates({ dir: other, paths: [signed] })).rejects.toMatchObject({
      code: 'KEY_MISMATCH',
    });
    fs.rmSync(join(signed, 'root.crt'));
    await expect(importCertificates({ dir, paths: [signed] })).rejects.toThrow(
      '"CN=root" is not among the files',
    );
  });

  it('takes the CAs one at a time, makes those not asked for, and goes on honouring constraints', async () => {
    const dir = await requested({}, { issuers: ['cluster', 'etcd'] });
    const signed = await (
      await companyCA({ issuing: constrained('excluded;DNS:bank.example') })
    ).signAll(dir);
    const bring = (name) =>
      importCertificates({
        dir,
        paths: [name, 'issuing.crt', 'root.crt'].map((file) => join(signed, file)),
      });
    expect(await bring('ca.csr.pem')).toMatchObject({
      requests: ['requests/etcd-ca.csr'],
      rollout: [{ nodes: [], steps: [{ code: 'sign-requests' }] }],
    });
    const last = await bring('etcd-ca.csr.pem');
    expect([last.requests, installedNodes(last)]).toEqual([[], ['cp-1']]);
    expect(
      ['ca', 'etcd/ca', 'front-proxy-ca'].map(
        (stem) => certificateAt(dir, `ca/${stem}.crt`).issuer.attributes[0].value,
      ),
    ).toEqual(['issuing', 'issuing', 'front-proxy-ca']);
    editCluster(dir, (config) => (config.extraSANs = ['api.bank.example']));
    await expect(apply({ dir })).rejects.toMatchObject({ code: 'ISSUANCE_REFUSED' });
  });
});

describeWith([...KUBERNETES, 'openssl'], 'with externalCA: true', () => {
  describe('a folder', () => {
    let company, dir, port;
    const signAll = () => company.signAll(dir, (name) => ({ by: name.split('/')[0], days: 300 }));
    beforeAll(async () => {
      [port, company] = [await freePort(), await companyCA()];
      for (const name of ['cluster', 'etcd', 'front-proxy'])
        await company.make(name, `/CN=${name}`, { extensions: CA_EXTENSIONS });
      dir = await newCluster({
        externalCA: true,
        endpoint: `https://127.0.0.1:${port}`,
        users: [{ name: 'dodo' }],
      });
    });

    it('starts as requests, with no secret among them', async () => {
      expect(filesIn(join(dir, 'requests')).filter((name) => !name.endsWith('.csr'))).toEqual([]);
      expect(await apply({ dir })).toMatchObject({ files: [], requests: { length: 17 } });
    });

    it('refuses a certificate that is not what was asked for', async () => {
      const signed = await company.signAll(dir, () => ({ extensions: '' }));
      await expect(importCertificates({ dir, paths: [signed] })).rejects.toThrow(
        /does not answer requests\/cluster\/cp-1_apiserver.csr.*adds cp-1/,
      );
    });

    it('boots once they are signed, without ever holding a CA key', async () => {
      expect(await importCertificates({ dir, paths: [await signAll()] })).toMatchObject({
        requests: [],
      });
      expect(filesIn(dir).filter((name) => /ca\.key|pending|\.csr/.test(name))).toEqual([]);
      const plane = await startCluster({ clusterDir: dir, port, components: ALL_COMPONENTS });
      expect((await plane.whoami(join(dir, 'users/dodo.conf'))).username).toBe('dodo');
      await plane.stop();
    });

    it('asks only for what a change touches, and keeps the old pair meanwhile', async () => {
      const old = read(dir, 'nodes/cp-1/pki/apiserver.crt');
      editCluster(dir, (config) =>
        Object.assign(config, {
          extraSANs: ['api.example'],
          nodes: [CONTROL_PLANE, { name: 'w' }],
        }),
      );
      expect((await apply({ dir })).requests).toEqual(
        ['cp-1_apiserver', 'w_kubelet-conf', 'w_kubelet'].map(
          (name) => `requests/cluster/${name}.csr`,
        ),
      );
      expect([read(dir, 'nodes/cp-1/pki/apiserver.crt'), (await apply({ dir })).files]).toEqual([
        old,
        [],
      ]);
      await importCertificates({ dir, paths: [await signAll()] });
      expect(certificateAt(dir, 'nodes/cp-1/pki/apiserver.crt').sans).toContainEqual({
        type: 'dns',
        value: 'api.example',
      });
    });

    it('renews through requests, on the same keys', async () => {
      const old = certificateAt(dir, 'users/admin.conf');
      await requestCertificates({ dir });
      await importCertificates({ dir, paths: [await signAll()] });
      const renewed = certificateAt(dir, 'users/admin.conf');
      expect([renewed.publicKey, renewed.serial === old.serial]).toEqual([old.publicKey, false]);
    });
  });
});
