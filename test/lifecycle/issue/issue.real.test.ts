import * as fs from 'node:fs';
import { join } from 'node:path';
import { beforeAll, expect, it } from 'vitest';
import { issueMany } from '../../../src/operations/issue.ts';
import { readRecord } from '../../../src/store/record.ts';
import { toPem } from '../../../src/x509/pem.ts';
import { certificateAt, newCluster } from '../../harness/cluster.ts';
import { execOk, pki, pkiJson, snapshot, tempDir } from '../../harness/pki.ts';
import { describeWith, program } from '../../harness/programs.ts';

describeWith(['openssl'], 'pki issue', () => {
  let dir;
  beforeAll(async () => {
    dir = await newCluster();
  });
  const issue = (cwd, ...args) => pkiJson(['issue', ...args, '--out', 'x', '--dir', dir], { cwd });
  const openssl = (cwd, line) => execOk(program('openssl'), line.split(' '), { cwd });
  const REQUEST =
    'req -new -nodes -keyout own.key -subj /O=system:masters/CN=root -addext subjectAltName=DNS:evil';

  it.each(['ecdsa-p256', 'ecdsa-p384', 'ecdsa-p521', 'rsa-3072', 'ed25519'])(
    'makes a %s pair, and records it',
    async (algorithm) => {
      const cwd = tempDir();
      const result = await issue(
        cwd,
        'user',
        '--cn',
        'dodo',
        '--group',
        'a',
        '--group',
        'b',
        '--key-algorithm',
        algorithm,
      );
      expect(result).toMatchObject({ user: 'dodo', groups: ['a', 'b'] });
      expect(certificateAt(cwd, 'x.crt').keyAlgorithm).toBe(algorithm);
      await openssl(cwd, `verify -x509_strict -purpose sslclient -CAfile ${dir}/ca/ca.crt x.crt`);
      expect(await openssl(cwd, 'pkey -in x.key -pubout')).toBe(
        await openssl(cwd, 'x509 -in x.crt -noout -pubkey'),
      );
      expect(snapshot(cwd)['x.key']).toMatch(/^600/);
      expect(readRecord(join(dir, '.pki')).get(result.sha256).state).toBe('current');
    },
  );

  it('takes a cfssl CSR file, and serves only if it has hosts', async () => {
    const request = {
      CN: 'web',
      hosts: [''],
      key: { algo: 'ecdsa', size: 384 },
      names: [{ C: 'CN', O: 'k8s', OU: 'System' }],
    };
    const cwd = tempDir({ 'csr.json': JSON.stringify(request) });
    expect((await issue(cwd, 'csr.json')).subject).toBe('C=CN, O=k8s, OU=System, CN=web');
    expect(certificateAt(cwd, 'x.crt')).toMatchObject({
      extendedUsages: ['client auth'],
      keyAlgorithm: 'ecdsa-p384',
    });
    expect(
      (await issue(cwd, 'csr.json', '--san', 'web.example', '--issuer', 'etcd', '--overwrite'))
        .issuer,
    ).toBe('CN=etcd-ca');
    expect(certificateAt(cwd, 'x.crt').extendedUsages).toEqual(['server auth', 'client auth']);
  });

  it('takes only the key from a request', async () => {
    const cwd = tempDir();
    await openssl(cwd, `${REQUEST} -newkey rsa:2048 -out own.csr`);
    expect(await issue(cwd, 'user', '--cn', 'dodo', '--csr', 'own.csr')).toMatchObject({
      subject: 'CN=dodo',
      sans: [],
      files: ['x.crt'],
    });
    expect(await openssl(cwd, 'pkey -in own.key -pubout')).toBe(
      await openssl(cwd, 'x509 -in x.crt -noout -pubkey'),
    );
  });

  it('signs with any CA, and ends with it', async () => {
    const cwd = tempDir();
    await openssl(
      cwd,
      'req -x509 -newkey ed25519 -nodes -keyout ca.key -out ca.crt -subj /CN=other -days 2',
    );
    const args = 'issue server --cn web --san web --ca-cert ca.crt --ca-key ca.key --out x'.split(
      ' ',
    );
    expect(await pki(args, { cwd })).toMatchObject({
      code: 0,
      stderr: expect.stringContaining('ends early'),
    });
    expect(certificateAt(cwd, 'x.crt').notAfter).toEqual(certificateAt(cwd, 'ca.crt').notAfter);
  });

  it('refuses what is wrong, and writes nothing', async () => {
    const cwd = tempDir({
      'taken.key': 'mine',
      'typo.json': '{\n"CN": "a",\n"usages": ["client auht"]}',
      'ca.json': '{"CN": "a", "ca": {}}',
    });
    await openssl(cwd, `${REQUEST} -newkey rsa:1024 -out weak.csr`);
    await openssl(cwd, `${REQUEST} -newkey ed25519 -outform der -out good.der`);
    const forged = Buffer.from(
      fs.readFileSync(join(cwd, 'good.der'), 'latin1').replace('root', 'toor'),
      'latin1',
    );
    fs.writeFileSync(join(cwd, 'forged.csr'), toPem('CERTIFICATE REQUEST', forged));
    const before = [snapshot(cwd), snapshot(dir)];
    for (const [line, message] of [
      ['usr --out x', 'did you mean "user"'],
      ['user --out x', 'needs --cn'],
      ['server --out x', 'needs --san'],
      ['user --cn a --out x.crt', "not the start of a file's name"],
      ['user --cn a --out sub/', "not the start of a file's name"],
      [`user --cn a --out ${dir}/ca/ca --overwrite`, 'is a signing key'],
      ['kubelet-client --out x', 'needs --node'],
      ['server --cn a --out x', 'give --san'],
      ['typo.json --out x', 'typo.json:3: usages[0]: unknown usage'],
      ['ca.json --out x', 'describes a CA'],
      ['user --cn a --out taken', 'taken.key: already exists'],
      ['user --cn a --out x --csr forged.csr', "forged.csr: the request's signature"],
      ['user --cn a --out x --csr weak.csr', 'too weak'],
      ['user --cn a --out x --expiry 3', 'not a duration'],
      ['user --cn a --out x --ca-cert a', 'both --ca-cert and --ca-key'],
    ]) {
      expect(await pki(['issue', ...line.split(' '), '--dir', dir], { cwd })).toMatchObject({
        code: 2,
        stderr: expect.stringContaining(message),
      });
    }
    expect([snapshot(cwd), snapshot(dir)]).toEqual(before);
  });

  it('names a server after its first host, and warns of a CA', async () => {
    const cwd = tempDir();
    expect((await issue(cwd, 'server', '--san', 'a.example,b.example')).user).toBe('a.example');
    const { stderr } = await pki(['issue', 'ca', '--out', 'sub', '--dir', dir], { cwd });
    expect(stderr).toContain('this is a CA');
  });

  it('issues many, or none', async () => {
    const out = tempDir();
    const requests = ['a', 'b'].map((cn) => ({ profile: 'user', cn, out: join(out, cn) }));
    await expect(
      issueMany([...requests, { profile: 'nope', out: join(out, 'c') }], { dir }),
    ).rejects.toMatchObject({ code: 'NOT_FOUND' });
    expect(fs.readdirSync(out)).toEqual([]);
    expect((await issueMany(requests, { dir })).map(({ user }) => user)).toEqual(['a', 'b']);
    expect(fs.readdirSync(out)).toEqual(['.gitignore', 'a.crt', 'a.key', 'b.crt', 'b.key']);
  });
});
