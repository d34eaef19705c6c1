import { createPrivateKey, randomUUID, sign } from 'node:crypto';
import * as fs from 'node:fs';
import { join } from 'node:path';
import { beforeAll, describe, expect, it } from 'vitest';
import { whoami } from '../../src/operations/whoami.ts';
import { bootstrapSecret } from '../../src/tokens/bootstrap.ts';
import { credentialOf } from '../harness/client.ts';
import { startCluster, startControlPlane } from '../harness/control-plane.ts';
import { execOk, pki, pkiJson, pkiOk, read, tempDir } from '../harness/pki.ts';
import { waitFor } from '../harness/processes.ts';
import { describeWith, KUBERNETES, program } from '../harness/programs.ts';
import { cfsslTree, kubeadmTree } from '../harness/trees.ts';
import { fileWith, kubeconfigWith } from './files.ts';

const STATUS = { unauthorized: 401, forbidden: 403 };
const UID = '1.3.6.1.4.1.57683.2';

/** Our answer in the server's terms: the user info, or the HTTP status. */
async function ours(options) {
  const { status, username, uid, groups, extra } = await whoami(options);
  return status === 'accepted' ? { username, uid, groups, extra } : (STATUS[status] ?? status);
}

/** `{cert, key}` from openssl, `cert` with the chain below the tree's CA. */
async function opensslIssue(issuer, subject, { extensions = [], args = [] } = {}) {
  const cwd = tempDir({
    'ca.crt': issuer.cert,
    'ca.key': issuer.key,
    config: `oid_section=oids\n[oids]\nkubeUID=${UID}\n[req]\ndistinguished_name=dn\n[dn]\n`,
    extensions: `subjectKeyIdentifier=hash\n${extensions.join('\n')}`,
  });
  const openssl = (words, ...more) =>
    execOk(program('openssl'), [...words.split(' '), ...more], { cwd });
  const newKey = '-newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout key';
  await openssl(
    `req -new -config config -utf8 -multivalue-rdn ${newKey} -out csr`,
    '-subj',
    subject,
  );
  const cert = await openssl(
    'x509 -req -in csr -CA ca.crt -CAkey ca.key -extfile extensions',
    ...args,
  );
  return { cert: cert + (issuer.isRoot ? '' : issuer.cert), key: read(cwd, 'key') };
}

function jwt(keyPem, claims) {
  const encode = (value) => Buffer.from(JSON.stringify(value)).toString('base64url');
  const key = createPrivateKey(keyPem);
  const signed = `${encode({ alg: key.asymmetricKeyType === 'rsa' ? 'RS256' : 'ES256' })}.${encode(claims)}`;
  const signature = sign('sha256', Buffer.from(signed), { key, dsaEncoding: 'ieee-p1363' });
  return `${signed}.${signature.toString('base64url')}`;
}

describeWith(
  [...KUBERNETES, 'openssl', 'cfssl', 'cfssljson'],
  'whoami against SelfSubjectReview',
  () => {
    describe('on a kubeadm tree', () => {
      let tree, plane, ca, account, policy;
      const kubectl = (args, options) => plane.kubectlOk(plane.admin, args.split(' '), options);
      const create = (object) => kubectl('create -f -', { input: JSON.stringify(object) });
      const authority = (stem) => ({
        cert: read(tree.pki, `${stem}.crt`),
        key: read(tree.pki, `${stem}.key`),
        isRoot: true,
      });

      /** Expects the same from both sides, and returns the user's name or the status. */
      async function agreed(credential, options = {}) {
        // Node would not send a weak certificate otherwise.
        const theirs = await plane.identify({ ...credential, ciphers: 'DEFAULT@SECLEVEL=0' });
        expect(
          await ours({ credential: kubeconfigWith(credential), rootfs: tree.root, ...options }),
        ).toEqual(theirs);
        return theirs.username ?? theirs;
      }

      beforeAll(async () => {
        const extraArgs = [{ name: 'token-auth-file', value: '/etc/kubernetes/pki/token.csv' }];
        tree = await kubeadmTree({ cluster: { apiServer: { extraArgs } } });
        const rows = [
          'first,old,0',
          'first,ann,1,"dev,ops"',
          '#second,bob,',
          'third,cy,3,',
          'fourth,di,4,system:unauthenticated',
        ];
        fs.writeFileSync(join(tree.pki, 'token.csv'), rows.join('\r\n'));
        plane = await startControlPlane(tree);
        ca = authority('ca');
        account = JSON.parse(await kubectl('create serviceaccount robot -o json')).metadata;
        await kubectl(
          'create clusterrole proxy --verb=impersonate --resource=users,groups,serviceaccounts --resource-name=bob --resource-name=dev --resource-name=robot --resource-name=system:anonymous',
        );
        await kubectl('create clusterrolebinding proxy --clusterrole=proxy --user=ann');
        await kubectl(
          'create clusterrolebinding anyone --clusterrole=system:basic-user --group=system:unauthenticated',
        );
        policy = [
          fileWith(
            await kubectl('get roles,rolebindings,clusterroles,clusterrolebindings -A -o json'),
          ),
        ];
        await waitFor('the bindings', async () => (await plane.identify({})).username);
        return plane.stop;
      });

      it.each(['admin', 'super-admin', 'kubelet', 'scheduler', 'controller-manager'])(
        '%s.conf, finding the tree by itself',
        async (name) => {
          const credential = join(tree.dir, `${name}.conf`);
          expect(await ours({ credential })).toEqual(await plane.whoami(credential));
          expect(await whoami({ credential })).toMatchObject({
            cluster: tree.dir,
            assumptions: [],
          });
        },
      );

      it.each([
        ['apiserver-kubelet-client', 'kube-apiserver-kubelet-client'],
        ['apiserver', 401],
        ['front-proxy-client', 401],
        ['apiserver-etcd-client', 401],
        ['ca', 'kubernetes'],
      ])('pki/%s.crt', async (stem, expected) => {
        expect(await agreed(authority(stem))).toBe(expected);
      });

      it.each([
        ['no extended key usage', '/O=b/O=a/O=b/CN=dodo', {}, 'dodo'],
        ['groups in one RDN', '/O=zeta+O=开发, "x"/CN=渡渡', {}, '渡渡'],
        ['two common names', '/CN=first/CN=last', {}, 'last'],
        ['the authenticated group', '/O=system:authenticated/CN=dodo', {}, 'dodo'],
        ['a UID', '/kubeUID=42/CN=dodo', {}, 'dodo'],
        ['two UIDs', '/kubeUID=1/kubeUID=2/CN=dodo', {}, 401],
        ['no common name', '/O=system:masters', {}, 401],
        ['any usage', '/CN=dodo', { extensions: ['extendedKeyUsage=anyExtendedKeyUsage'] }, 'dodo'],
        ['an odd key usage', '/CN=dodo', { extensions: ['keyUsage=critical,cRLSign'] }, 'dodo'],
        [
          'a strange critical extension',
          '/CN=dodo',
          { extensions: ['1.2.3.4=critical,ASN1:NULL'] },
          401,
        ],
        ['a SHA-1 signature', '/CN=dodo', { args: ['-sha1'] }, 401],
        ['its end in the past', '/CN=dodo', { args: ['-days', '0'] }, 401],
      ])('a certificate with %s', async (_, subject, options, expected) => {
        expect(await agreed(await opensslIssue(ca, subject, options))).toBe(expected);
      });

      const CA = 'basicConstraints=critical,CA:true';
      it.each([
        ['is sound', [[CA]], 'dodo'],
        ['is not a CA', [['basicConstraints=CA:false']], 401],
        ['is for servers', [[CA, 'extendedKeyUsage=serverAuth']], 401],
        ['may not sign', [[CA, 'keyUsage=digitalSignature']], 401],
        ['has one below it', [[`${CA},pathlen:1`], [CA]], 'dodo'],
        ['has one too many below it', [[`${CA},pathlen:0`], [CA]], 401],
        [
          'constrains names that it lacks',
          [[CA, 'nameConstraints=critical,permitted;DNS:example.com']],
          'dodo',
        ],
      ])('a certificate whose intermediate %s', async (_, levels, expected) => {
        let issuer = ca;
        for (const [i, extensions] of levels.entries())
          issuer = await opensslIssue(issuer, `/CN=level ${i}`, { extensions });
        const leaf = await opensslIssue(issuer, '/CN=dodo');
        expect(await agreed(leaf)).toBe(expected);
        expect(await agreed({ ...leaf, cert: leaf.cert.replace(issuer.cert, '') })).toBe(401);
      });

      it.each([
        ['first', 'ann'],
        ['#second', 'bob'],
        ['third', 'cy'],
        ['fourth', 'di'],
        ['absent', 401],
      ])('the static token %s', async (token, expected) => {
        expect(await agreed({ token })).toBe(expected);
      });

      it('prefers a good certificate to a token, and a token to a bad certificate', async () => {
        expect(await agreed({ ...(await opensslIssue(ca, '/CN=dodo')), token: 'first' })).toBe(
          'dodo',
        );
        expect(await agreed({ ...authority('apiserver'), token: 'first' })).toBe('ann');
        expect(await agreed({ ...authority('apiserver'), token: 'absent' })).toBe(401);
      });

      it('no credential', async () => {
        expect(await agreed({})).toBe('system:anonymous');
      });

      it("service accounts' tokens from the server, bound and not", async () => {
        const robot = 'system:serviceaccount:default:robot';
        await create({ apiVersion: 'v1', kind: 'Node', metadata: { name: 'n1' } });
        const spec = {
          nodeName: 'n1',
          serviceAccountName: 'robot',
          containers: [{ name: 'c', image: 'none' }],
        };
        await create({ apiVersion: 'v1', kind: 'Pod', metadata: { name: 'p' }, spec });
        for (const [flags, expected] of [
          ['', robot],
          [' --bound-object-kind=Pod --bound-object-name=p', robot],
          [' --bound-object-kind=Node --bound-object-name=n1', robot],
          [' --audience=vault', 401],
        ]) {
          expect(
            await agreed({ token: (await kubectl(`create token robot${flags}`)).trim() }),
          ).toBe(expected);
        }
      });

      it.each([
        ['sound', 'sa.key', {}, 'system:serviceaccount:default:robot'],
        ['with no audience', 'sa.key', { aud: undefined }, 'system:serviceaccount:default:robot'],
        ['expired', 'sa.key', { exp: 1e9 }, 401],
        ['not yet valid', 'sa.key', { nbf: 9e9 }, 401],
        ['from another issuer', 'sa.key', { iss: 'https://elsewhere.example' }, 401],
        ['naming no account', 'sa.key', { 'kubernetes.io': undefined }, 401],
        ['by another key', 'ca.key', {}, 401],
      ])("a service account's token, %s", async (_, key, changes, expected) => {
        const iss = 'https://kubernetes.default.svc.cluster.local';
        const serviceaccount = { name: 'robot', uid: account.uid };
        const claims = {
          iss,
          aud: [iss],
          exp: 9e9,
          jti: randomUUID(),
          'kubernetes.io': { namespace: 'default', serviceaccount },
        };
        expect(await agreed({ token: jwt(read(tree.pki, key), { ...claims, ...changes }) })).toBe(
          expected,
        );
      });

      it('a legacy token, whose times do not count', async () => {
        const prefix = 'kubernetes.io/serviceaccount';
        const token = jwt(read(tree.pki, 'sa.key'), {
          iss: 'kubernetes/serviceaccount',
          sub: 'system:serviceaccount:default:robot',
          exp: 1e9,
          [`${prefix}/namespace`]: 'default',
          [`${prefix}/secret.name`]: 'legacy',
          [`${prefix}/service-account.name`]: 'robot',
          [`${prefix}/service-account.uid`]: account.uid,
        });
        await create({
          apiVersion: 'v1',
          kind: 'Secret',
          metadata: { name: 'legacy' },
          stringData: { token },
        });
        await waitFor('the Secret', async () => (await plane.identify({ token })).username);
        expect(await agreed({ token })).toBe('system:serviceaccount:default:robot');
      });

      it('bootstrap tokens, given their Secrets', async () => {
        const secret = '0123456789abcdef';
        const usages = ['authentication'];
        const extraGroups = ['system:bootstrappers:z', 'system:bootstrappers:a'];
        await create(
          bootstrapSecret({ id: 'lapsed', secret, usages, extraGroups, expires: new Date(1e12) }),
        );
        await create(bootstrapSecret({ id: 'signer', secret, usages: ['signing'], extraGroups }));
        await create(bootstrapSecret({ id: 'joiner', secret, usages, extraGroups }));
        await waitFor(
          'the Secrets',
          async () => (await plane.identify({ token: `joiner.${secret}` })).username,
        );
        const given = { policy: [fileWith(await kubectl('get secrets -n kube-system -o json'))] };
        expect(await agreed({ token: `joiner.${secret}` }, given)).toBe('system:bootstrap:joiner');
        for (const token of [`lapsed.${secret}`, `signer.${secret}`, 'joiner.fedcba9876543210']) {
          expect(await agreed({ token }, given)).toBe(401);
        }
        expect(await ours({ credential: fileWith(`joiner.${secret}`), dir: tree.dir })).toBe(
          'unknown',
        );
      });

      it.each([
        [{ as: 'bob' }, 'bob'],
        [{ as: 'bob', 'as-groups': ['dev'] }, 'bob'],
        [{ as: 'system:serviceaccount:default:robot' }, 'system:serviceaccount:default:robot'],
        [{ as: 'system:anonymous' }, 'system:anonymous'],
        [{ as: 'cy' }, 403],
        [{ as: 'bob', 'as-groups': ['system:masters'] }, 403],
        [{ as: 'bob', 'as-uid': '7' }, 403],
        [{ as: 'bob', 'as-user-extra': { scope: ['a'] } }, 403],
      ])('a kubeconfig that impersonates %j', async (fields, expected) => {
        const credential = kubeconfigWith({ token: 'first' }, fields);
        const theirs = await plane
          .whoami(credential)
          .catch((error) => (/not have permission|forbidden/i.test(error.message) ? 403 : error));
        expect(await ours({ credential, dir: tree.dir, policy })).toEqual(theirs);
        expect(theirs.username ?? theirs).toBe(expected);
      });

      it('a UID and extras, impersonated by one who may', async () => {
        const fields = { as: 'bob', 'as-uid': '7', 'as-user-extra': { Scope: ['a', 'b'] } };
        const credential = kubeconfigWith({ ...credentialOf(plane.admin) }, fields);
        expect(await ours({ credential, dir: tree.dir })).toEqual(await plane.whoami(credential));
      });
    });

    it('on a cluster folder, for every kubeconfig and certificate in it', async () => {
      const clusterDir = join(tempDir(), 'cluster');
      await pkiOk(['init', '--dir', clusterDir]);
      const plane = await startCluster({ clusterDir });
      const files = fs
        .readdirSync(clusterDir, { recursive: true })
        .filter((name) => !name.startsWith('.'));
      const outcomes = new Set();
      for (const path of files.map((name) => join(clusterDir, name))) {
        const key = path.replace(/\.crt$/, '.key');
        const isPair = key !== path && fs.existsSync(key);
        if (!isPair && !path.endsWith('.conf')) continue;
        const theirs = await plane.identify(
          isPair ? { cert: read(path), key: read(key) } : credentialOf(path),
        );
        expect(await ours({ credential: path }), path).toEqual(theirs);
        outcomes.add(theirs.username ?? theirs);
      }
      expect([...outcomes]).toEqual(
        expect.arrayContaining([401, 'kubernetes-admin', 'system:node:cp-1']),
      );

      expect(await plane.identify({})).toBe(401);
      expect(await pki(['whoami', '--anonymous', '--dir', clusterDir])).toMatchObject({
        code: 1,
        stdout: expect.stringMatching(/^401 Unauthorized: .* only for \/healthz/),
      });
      const env = { KUBECONFIG: join(clusterDir, 'users/admin.conf') };
      expect(await pkiJson(['whoami'], { env })).toMatchObject(await plane.whoami(env.KUBECONFIG));
      await plane.stop();
    });

    it('on a flat cfssl folder', async () => {
      const tree = await cfsslTree();
      const plane = await startControlPlane(tree);
      for (const name of ['admin', 'kube-proxy', 'bootstrap']) {
        const credential = join(tree.dir, `${name}.kubeconfig`);
        expect(await ours({ credential, dir: tree.dir })).toEqual(await plane.whoami(credential));
      }
      expect(await ours({ credential: fileWith('absent'), dir: tree.dir })).toBe(
        await plane.identify({ token: 'absent' }),
      );
      await plane.stop();
    });
  },
);
