import * as fs from 'node:fs';
import { createCrl } from '../../src/x509/crl.ts';
import { readCertificates } from '../../src/x509/certificate.ts';
import { readPrivateKey } from '../../src/x509/keys.ts';
import { buildName } from '../../src/x509/name.ts';
import { encode, encodeOid, sequence, TAG } from '../../src/x509/der.ts';
import { toPem } from '../../src/x509/pem.ts';

/*
 * Each case breaks one thing: [rule, severity, file, message, how]. It must give that finding and
 * no other. Unless it is `manual`, carrying out the fix must leave none.
 */

const manual = { manual: true };
const API = 'kube-apiserver';
const API_YAML = 'manifests/kube-apiserver.yaml';
const TOKEN = '5f0c1f5e0e8d4b7a9c3e2d1b0a9f8e7d';
const stranger = (p, cn = 'kubernetes') => p.sign('../../stranger', { cn, isCA: true, days: 3650 });

const tokenFile = (content) => (p) => {
  p.write('token.csv', content);
  p.flags(API, 'set --token-auth-file=/etc/kubernetes/token.csv');
};

const byOpenssl = (stem, options) => (p) =>
  p.sh(
    `openssl x509 -x509toreq -copy_extensions copy -in ${stem}.crt -key ${stem}.key |
     openssl x509 -req -copy_extensions copy -CA pki/ca.crt -CAkey pki/ca.key -days 99 ${options} -out new &&
     mv new ${stem}.crt`,
  );

const kubelet =
  (settings = '') =>
  (p) => {
    p.write(
      '../../var/lib/kubelet/config.yaml',
      `apiVersion: kubelet.config.k8s.io/v1beta1\nkind: KubeletConfiguration\n${settings}`,
    );
  };

async function kubeletsOwn(p, options) {
  kubelet()(p);
  const stem = '../../var/lib/kubelet/pki/kubelet';
  const usages = ['signing', 'server auth'];
  await p.sign(stem, { cn: 'cp-1@1700000000', sans: ['cp-1'], usages, ...options });
}

async function underIntermediate(p, options) {
  await p.sign('pki/middle', { ca: 'pki/ca', cn: 'middle', isCA: true, days: 3000, ...options });
  await p.sign('pki/apiserver', { ca: 'pki/middle', as: () => ({ extendedUsages: undefined }) });
}

/** The API server's certificate, by a CA that may certify its first name and no other. */
async function underConstraints(p) {
  await p.newKey('pki/middle.key');
  await p.sh(`openssl req -x509 -key pki/middle.key -subj /CN=middle -CA pki/ca.crt -CAkey pki/ca.key -days 999 \
    -addext keyUsage=critical,keyCertSign -addext 'nameConstraints=critical,permitted;DNS:cp-1' -out pki/middle.crt`);
  await p.sign('pki/apiserver', { ca: 'pki/middle', as: () => ({ extensions: [] }) });
  p.write('pki/apiserver.crt', p.read('pki/apiserver.crt') + p.read('pki/middle.crt'));
}

/** The cluster CA, on its own key, under an outside root. */
async function underRoot(p) {
  await p.sign('root', { cn: 'corporate root', isCA: true, days: 9000 });
  await p.sign('pki/ca', { ca: 'root', days: 3650 });
}

const clusterInfo = (ca) => `kind: ConfigMap
metadata: { namespace: kube-public, name: cluster-info }
data:
  kubeconfig: |
    clusters:
    - cluster: { certificate-authority-data: ${Buffer.from(ca).toString('base64')} }
`;

// prettier-ignore
export const KUBEADM_CASES = [
  ['unreadable-file', 'error', 'pki/sa.pub', /not a regular file/, (p) => { p.remove('pki/sa.pub'); fs.mkdirSync(p.at('pki/sa.pub')); }, manual],
  ['damaged-file', 'error', 'pki/apiserver.key', /^is empty/, (p) => p.write('pki/apiserver.key', '')],
  ['damaged-file', 'error', 'pki/ca.crt', /^line 1: /, (p) => p.write('pki/ca.crt', p.read('pki/ca.crt').slice(0, 300)), manual],
  ['damaged-file', 'error', 'admin.conf', /not base64/, (p) => p.edit('admin.conf', /(client-key-data:) .*/, '$1 DATA+OMITTED!'), manual],
  ['missing-file', 'error', API_YAML, /apiserver\.key does not exist.*--tls-private-key-file/, (p) => p.remove('pki/apiserver.key')],
  ['missing-file', 'error', API_YAML, /pki\/ca\.crt does not exist/, (p) => p.remove('pki/ca.crt'), manual],
  ['unloadable-file', 'error', 'pki/ca.crt', /byte order mark/, (p) => p.write('pki/ca.crt', `\uFEFF${p.read('pki/ca.crt')}`)],
  ['unloadable-file', 'error', 'pki/apiserver.crt', /is DER/, (p) => p.write('pki/apiserver.crt', readCertificates(p.read('pki/apiserver.crt'))[0].der)],
  ['unloadable-file', 'error', 'pki/sa.key', /base64/, (p) => p.write('pki/sa.key', Buffer.from(p.read('pki/sa.key')).toString('base64'))],
  ['unloadable-file', 'error', 'pki/apiserver.key', /is encrypted/, (p) => p.sh('openssl pkey -in pki/apiserver.key -aes256 -passout pass:secret -out k && mv k pki/apiserver.key'), manual],
  ['unloadable-file', 'error', 'pki/sa.key', /holds no certificate/, (p) => p.flags(API, 'set --etcd-cafile=/etc/kubernetes/pki/sa.key'), manual],
  ['stray-manifest', 'error', `${API_YAML}.bak`, /same kube-apiserver pod/, (p) => p.copy(API_YAML, `${API_YAML}.bak`)],
  ['kubeconfig-refused', 'error', 'admin.conf', /both certificate-authority-data and certificate-authority/, (p) => p.edit('admin.conf', /^( *)server:/m, '$1certificate-authority: pki/ca.crt\n$&')],
  ['kubeconfig-refused', 'error', 'admin.conf', /and insecure-skip-tls-verify/, (p) => p.edit('admin.conf', /^( *)server:/m, '$1insecure-skip-tls-verify: true\n$&')],
  ['kubeconfig-refused', 'error', 'scheduler.conf', /current context "gone"/, (p) => p.edit('scheduler.conf', /current-context: .*/, 'current-context: gone')],
  ['kubeconfig-refused', 'error', 'admin.conf', /names the user "nobody"/, (p) => p.edit('admin.conf', /user: kubernetes-admin/, 'user: nobody')],
  ['kubeconfig-refused', 'error', 'admin.conf', /two users named/, (p) => p.edit('admin.conf', /^users:/m, 'users:\n- name: kubernetes-admin'), manual],
  ['kubeconfig-refused', 'error', 'admin.conf', /no interactiveMode/, (p) => p.edit('admin.conf', /^( *)client-key-data/m, '$1exec: {apiVersion: client.authentication.k8s.io/v1, command: x}\n$&'), manual],
  ['invalid-ca', 'error', 'pki/middle.crt', /leaves out "server auth"/, async (p) => { await underIntermediate(p, { usages: ['cert sign', 'client auth'] }); }, manual],
  ['invalid-ca', 'error', 'pki/etcd/ca.crt', /leaves out "client auth"/, (p) => p.sign('pki/etcd/ca', { usages: ['cert sign', 'server auth'], days: 3650 }), { rotates: 'ca' }],
  ['invalid-ca', 'error', 'pki/leaf.crt', /is not a CA/, async (p) => { await p.sign('pki/leaf', { ca: 'pki/ca', cn: 'leaf', usages: ['client auth'] }); await p.sign('pki/apiserver', { ca: 'pki/leaf', as: () => ({ isCA: true, keyUsages: undefined, extendedUsages: undefined }) }); }, manual],
  ['name-constraints', 'error', 'pki/apiserver.crt', /"CN=middle" has name constraints that forbid kubernetes$/, underConstraints, manual],
  ['missing-file', 'error', API_YAML, /sa.pub does not exist/, (p) => p.remove('pki/sa.pub')],
  ['damaged-file', 'error', 'pki/sa.pub', /is empty/, (p) => p.write('pki/sa.pub', '')],
  ['token-file', 'error', 'token.csv', /at commas alone/, tokenFile(`${TOKEN};dodo;1;"a,b"\r\n`), manual],
  ['issuer-name', 'error', 'pki/apiserver.crt', /other bytes/, (p) => p.sign('pki/apiserver', { ca: 'pki/ca', as: () => ({ subject: { ...buildName([]), der: sequence(encode(TAG.set, sequence(encodeOid('2.5.4.3'), encode(TAG.utf8String, Buffer.from('kubernetes'))))) } }) })],
  ['wrong-trust', 'error', 'admin.conf', /another CA of that name/, async (p) => { await stranger(p); p.embed('admin.conf', 'certificate-authority', '../../stranger.crt'); }],
  ['wrong-trust', 'error', 'pki/ca.crt', /another CA of that name/, async (p) => { await stranger(p); p.copy('../../stranger.crt', 'pki/ca.crt'); }],
  ['wrong-trust', 'error', API_YAML, /--etcd-cafile names .* which holds "kubernetes", but .* signed by "etcd-ca"/, (p) => p.flags(API, 'set --etcd-cafile=/etc/kubernetes/pki/ca.crt')],
  ['wrong-trust', 'error', API_YAML, /--requestheader-client-ca-file/, (p) => p.flags(API, 'set --requestheader-client-ca-file=/etc/kubernetes/pki/ca.crt')],
  ['wrong-trust', 'error', 'pki/etcd/ca.crt', /another CA of that name/, (p) => p.sign('pki/etcd/ca', { rekey: true, days: 3650 }), manual],
  ['wrong-trust', 'error', 'pki/front-proxy-ca.crt', /this trusts "other"/, async (p) => { await stranger(p, 'other'); p.copy('../../stranger.crt', 'pki/front-proxy-ca.crt'); }, manual],
  ['key-mismatch', 'error', 'pki/apiserver.crt', /does not match the key in .*apiserver\.key/, (p) => p.newKey('pki/apiserver.key')],
  ['key-mismatch', 'error', 'pki/apiserver.crt', /does not match the key in .*peer\.key/, (p) => p.flags(API, 'set --tls-private-key-file=/etc/kubernetes/pki/etcd/peer.key')],
  ['key-mismatch', 'error', 'pki/ca.crt', /the CA "kubernetes" does not match/, async (p) => { p.copy('pki/ca.key', 'pki/saved'); await p.newKey('pki/ca.key'); }],
  ['key-mismatch', 'error', 'admin.conf', /^user "kubernetes-admin": .* the key beside it/, (p) => p.embed('admin.conf', 'client-key', 'pki/sa.key')],
  ['missing-key', 'error', 'admin.conf', /has no key/, (p) => p.edit('admin.conf', /^ *client-key-data.*/m, '')],
  ['missing-key', 'error', 'pki/etcd/peer.crt', /has no key/, (p) => p.remove('manifests', 'pki/etcd/peer.key')],
  ['wrong-issuer', 'error', 'pki/apiserver-etcd-client.crt', /signed by "kubernetes", so etcd/, (p) => p.sign('pki/apiserver-etcd-client', { ca: 'pki/ca' })],
  ['wrong-issuer', 'error', 'pki/apiserver.crt', /signed by itself/, (p) => p.sign('pki/apiserver', {})],
  ['wrong-issuer', 'error', 'admin.conf', /another CA named "kubernetes"/, async (p) => { await stranger(p); await p.signInto('admin.conf', { ca: '../../stranger', cn: 'kubernetes-admin' }); }],
  ['wrong-issuer', 'error', 'pki/dodo.crt', /did not sign it/, async (p) => { await stranger(p); await p.sign('pki/dodo', { ca: '../../stranger', cn: 'dodo', usages: ['client auth'] }); }],
  ['incomplete-chain', 'error', 'pki/apiserver.crt', /without the CA "middle"/, (p) => underIntermediate(p)],
  ['signer-bundle', 'error', 'pki/ca.crt', /holds 2 certificates/, async (p) => { await stranger(p); p.write('pki/ca.crt', p.read('pki/ca.crt') + p.read('../../stranger.crt')); }],
  ['invalid-serial', 'error', 'pki/apiserver.crt', /negative/, byOpenssl('pki/apiserver', '-set_serial -5')],
  ['invalid-certificate', 'error', 'pki/apiserver.crt', /unknown critical extension 1\.2\.3\.4/, (p) => { p.write('extension', '1.2.3.4=critical,DER:0500'); return byOpenssl('pki/apiserver', '-extfile extension')(p); }],
  ['weak-signature', 'error', 'pki/apiserver.crt', /ecdsa-sha1/, byOpenssl('pki/apiserver', '-sha1')],
  ['weak-key', 'warning', 'pki/apiserver.crt', /rsa-1024/, async (p) => { await p.sh('openssl genrsa -out pki/apiserver.key 1024'); await p.sign('pki/apiserver', { ca: 'pki/ca' }); }],
  ['weak-key', 'warning', 'pki/sa.key', /tokens .* rsa-1024/, (p) => p.sh('openssl genrsa -out pki/sa.key 1024 && openssl pkey -in pki/sa.key -pubout -out pki/sa.pub'), { rotates: 'sa' }],
  ['wrong-identity', 'error', 'scheduler.conf', /must be "system:kube-scheduler"/, (p) => p.signInto('scheduler.conf', { cn: 'kube-scheduler' })],
  ['wrong-identity', 'error', 'kubelet.conf', /must be "system:node:cp-1" in system:nodes/, (p) => p.signInto('kubelet.conf', { cn: 'system:node:CP-1', groups: ['system:nodes'] })],
  ['wrong-identity', 'warning', 'scheduler.conf', /may do anything/, (p) => p.signInto('scheduler.conf', { cn: 'admin', groups: ['system:masters'] })],
  ['wrong-identity', 'error', 'pki/front-proxy-client.crt', /must be "front-proxy-client"/, (p) => p.sign('pki/front-proxy-client', { ca: 'pki/front-proxy-ca', cn: 'aggregator' })],
  ['missing-usage', 'error', 'pki/etcd/peer.crt', /"client auth", which etcd --peer-cert-file/, (p) => p.sign('pki/etcd/peer', { ca: 'pki/etcd/ca', usages: ['server auth'] })],
  ['missing-usage', 'warning', 'pki/etcd/server.crt', /"client auth"/, (p) => p.sign('pki/etcd/server', { ca: 'pki/etcd/ca', usages: ['server auth'] })],
  ['missing-san', 'error', 'pki/apiserver.crt', /api\.example\.com \(the server in .*admin\.conf\)/, (p) => p.edit('admin.conf', '127.0.0.1', 'api.example.com')],
  ['missing-san', 'error', 'pki/apiserver.crt', /10\.32\.0\.1 \(the service address/, (p) => p.flags(API, 'set --service-cluster-ip-range=10.32.0.0/24')],
  ['missing-san', 'warning', 'pki/apiserver.crt', /fd00::1/, (p) => p.flags(API, 'set --service-cluster-ip-range=10.96.0.0/12,fd00::/112')],
  ['missing-san', 'error', 'pki/etcd/server.crt', /127\.0\.0\.1 \(kube-apiserver --etcd-servers\)/, (p) => p.sign('pki/etcd/server', { ca: 'pki/etcd/ca', sans: ['192.0.2.10'] })],
  ['invalid-san', 'warning', 'pki/web.crt', /DNS:"", DNS:"web\.example\."/, (p) => p.sign('pki/web', { ca: 'pki/ca', cn: 'web', usages: ['server auth'], sans: ['', 'web.example.', '*.example'].map((value) => ({ type: 'dns', value })) })],
  ['token-key-format', 'error', 'pki/sa.pub', /EC key in PKCS#8/, (p) => p.sh('chmod 600 pki/sa.pub && openssl pkey -in pki/sa.key -out pki/sa.pub')],
  ['token-key-mismatch', 'error', 'pki/sa.pub', /lacks the public key of .*sa\.key/, (p) => p.newKey('pki/sa.key')],
  ['token-file', 'error', 'token.csv', /^line 1: .*byte order mark/, tokenFile(`\uFEFF${TOKEN},dodo,1\n`)],
  ['token-file', 'error', 'token.csv', /^line 2 \(and 1 more line\): .*no comments/, tokenFile(`${TOKEN},dodo,1\n# one\n# two\n`)],
  ['token-file', 'warning', 'token.csv', /groups are lost/, tokenFile(`${TOKEN},dodo,1,dev,ops\n`), manual],
  ['unknown-token', 'error', 'admin.conf', /is not in .*token\.csv/, (p) => { tokenFile(`${TOKEN},dodo,1\n`)(p); p.edit('admin.conf', /client-certificate-data[^]*/, `token: ${TOKEN}0\n`); }, manual],
  ['password-file', 'error', 'passwords.csv', /static password file/, (p) => { p.write('passwords.csv', 'hunter2,dodo,1\n'); p.flags(API, 'set --basic-auth-file=/etc/kubernetes/passwords.csv'); }, { beside: 'password-file warning' }],
  ['expired', 'error', 'pki/apiserver.crt', /"kube-apiserver" expired on/, (p) => p.sign('pki/apiserver', { ca: 'pki/ca', daysAgo: 400 })],
  ['expired', 'error', 'pki/etcd/ca.crt', /"etcd-ca" expired on .*, and 4 certificates with it/, (p) => p.sign('pki/etcd/ca', { days: 3650, daysAgo: 4000 })],
  ['expired', 'warning', '../../var/lib/kubelet/pki/kubelet.crt', /expired/, (p) => kubeletsOwn(p, { daysAgo: 400 }), { beside: 'kubelet-self-signed note' }],
  ['not-yet-valid', 'error', 'pki/apiserver.crt', /valid only from .*, in 9d/, (p) => p.sign('pki/apiserver', { ca: 'pki/ca', daysAgo: -10 }), manual],
  ['stale-copy', 'error', '../../.kube/config', /expired on .*admin\.conf holds its successor/, async (p) => { await p.signInto('admin.conf', { cn: 'kubernetes-admin', daysAgo: 400 }); p.copy('admin.conf', '../../.kube/config'); await p.signInto('admin.conf', { cn: 'kubernetes-admin' }); p.paths.push(p.at('../../.kube/config')); }],
  ['expiring', 'warning', 'pki/apiserver.crt', /expires in 64d/, (p) => p.sign('pki/apiserver', { ca: 'pki/ca', daysAgo: 300 })],
  ['removed-flag', 'error', API_YAML, /--insecure-port/, (p) => p.flags(API, 'set --insecure-port=0')],
  ['removed-flag', 'error', 'manifests/kube-scheduler.yaml', /--address/, (p) => p.flags('kube-scheduler', 'set --address=127.0.0.1')],
  ['refused-setting', 'error', API_YAML, /--profiling is no boolean/, (p) => p.flags(API, 'set --profiling=no'), manual],
  ['unknown-settings', 'note', API_YAML, /--advertise-address/, (p) => p.flags(API, 'set --advertise-address=$(HOSTNAME)'), manual],
  ['removed-plugin', 'error', API_YAML, /PodSecurityPolicy is gone; its successor is PodSecurity/, (p) => p.flags(API, 'set --enable-admission-plugins=NodeRestriction,PodSecurityPolicy')],
  ['missing-flag', 'error', API_YAML, /--service-account-issuer/, (p) => p.flags(API, 'remove --service-account-issuer')],
  ['open-access', 'error', API_YAML, /every user do anything/, (p) => p.flags(API, 'remove --authorization-mode')],
  ['open-access', 'warning', API_YAML, /each kubelet/, (p) => p.flags(API, 'remove --enable-admission-plugins')],
  ['open-access', 'error', 'manifests/etcd.yaml', /http:\/\/0\.0\.0\.0:2379/, (p) => p.flags('etcd', 'set --listen-client-urls=http://0.0.0.0:2379')],
  ['open-access', 'error', '../../var/lib/kubelet/config.yaml', /anyone who reaches the kubelet/, kubelet('authentication: {anonymous: {enabled: true}}\nauthorization: {mode: AlwaysAllow}\n'), manual],
  ['shared-ca', 'warning', 'pki/ca.crt', /cluster and the etcd CA/, async (p) => { p.copy('pki/ca.crt', 'pki/etcd/ca.crt'); p.copy('pki/ca.key', 'pki/etcd/ca.key'); for (const stem of ['etcd/server', 'etcd/peer', 'etcd/healthcheck-client', 'apiserver-etcd-client']) await p.sign(`pki/${stem}`, { ca: 'pki/ca' }); }, manual],
  ['shared-ca', 'error', 'pki/ca.crt', /claim to be anyone/, async (p) => { await p.sign('pki/front-proxy-client', { ca: 'pki/ca' }); p.flags(API, 'set --requestheader-client-ca-file=/etc/kubernetes/pki/ca.crt'); p.flags(API, 'remove --requestheader-allowed-names'); }, manual],
  ['shared-root', 'warning', 'pki/ca-chain.crt', /"corporate root"/, async (p) => { await underRoot(p); p.write('pki/ca-chain.crt', p.read('pki/ca.crt') + p.read('root.crt')); for (const name of ['admin', 'super-admin', 'kubelet', 'scheduler', 'controller-manager']) p.embed(`${name}.conf`, 'certificate-authority', 'pki/ca-chain.crt'); p.flags('kube-controller-manager', 'set --root-ca-file=/etc/kubernetes/pki/ca-chain.crt'); p.flags(API, 'set --client-ca-file=/etc/kubernetes/pki/ca-chain.crt'); }, manual],
  ['partial-trust', 'warning', 'admin.conf', /not the root above it/, async (p) => { await underRoot(p); p.write('pki/ca-chain.crt', p.read('pki/ca.crt') + p.read('root.crt')); p.flags('kube-controller-manager', 'set --root-ca-file=/etc/kubernetes/pki/ca-chain.crt'); for (const name of ['super-admin', 'kubelet', 'scheduler', 'controller-manager']) p.embed(`${name}.conf`, 'certificate-authority', 'pki/ca-chain.crt'); p.embed('admin.conf', 'certificate-authority', 'pki/ca.crt'); }],
  ['token-key-shared', 'warning', 'pki/sa.key', /key of the CA "kubernetes"/, (p) => { p.copy('pki/ca.key', 'pki/sa.key'); p.copy('pki/ca.crt', 'pki/sa.pub'); }, { rotates: 'sa' }],
  ['kubeconfig-insecure', 'warning', 'admin.conf', /insecure-skip-tls-verify/, (p) => p.edit('admin.conf', /certificate-authority-data: .*/, 'insecure-skip-tls-verify: true')],
  ['kubeconfig-insecure', 'error', 'admin.conf', /plain http/, (p) => p.edit('admin.conf', 'https:', 'http:')],
  ['old-ca-copy', 'warning', 'cluster-info.yaml', /cluster-info" holds the CA "kubernetes" with another key/, async (p) => { await stranger(p); p.write('cluster-info.yaml', clusterInfo(p.read('../../stranger.crt'))); }, manual],
  ['old-ca-copy', 'warning', 'hook.yaml', /ValidatingWebhookConfiguration "hook"/, async (p) => { await stranger(p); p.write('hook.yaml', `kind: ValidatingWebhookConfiguration\nmetadata: {name: hook}\nwebhooks:\n- clientConfig:\n    caBundle: ${btoa(p.read('../../stranger.crt'))}\n`); }, manual],
  ['key-identifiers', 'warning', 'pki/apiserver.crt', /not its CA's/, (p) => p.sign('pki/apiserver', { ca: 'pki/ca', as: () => ({ subjectKeyId: Buffer.alloc(20, 7) }) })],
  ['ca-extensions', 'warning', 'pki/ca.crt', /lacks key usages/, (p) => p.sign('pki/ca', { usages: [], days: 3650 }), { rotates: 'ca' }],
  ['file-mode', 'warning', 'pki/ca.key', /mode 644/, (p) => fs.chmodSync(p.at('pki/ca.key'), 0o644)],
  ['file-mode', 'warning', 'pki/ca.crt', /mode 666.* change it/, (p) => fs.chmodSync(p.at('pki/ca.crt'), 0o666)],
  ['file-mode', 'note', 'admin.conf', /its group/, (p) => fs.chmodSync(p.at('admin.conf'), 0o640)],
  ['kubelet-link', 'warning', '../../var/lib/kubelet/pki/kubelet-client-current.pem', /regular file/, async (p) => { kubelet()(p); await p.sign('../../k', { ca: 'pki/ca', cn: 'system:node:cp-1', groups: ['system:nodes'], usages: ['client auth'] }); p.write('../../var/lib/kubelet/pki/kubelet-client-current.pem', p.read('../../k.crt') + p.read('../../k.key')); }],
  ['kubelet-self-signed', 'note', '../../var/lib/kubelet/pki/kubelet.crt', /its own making/, (p) => kubeletsOwn(p), manual],
  ['outlives-issuer', 'note', 'pki/ca.crt', /before 1 certificate/, (p) => p.sign('pki/apiserver', { ca: 'pki/ca', days: 9000, as: () => ({ notAfter: new Date('2999-01-01') }) }), manual],
  ['crl-ignored', 'note', 'pki/ca.crl', /locks no one out/, async (p) => p.write('pki/ca.crl', toPem('X509 CRL', await createCrl({ revoked: [], lifetime: 1e9 }, { certificate: readCertificates(p.read('pki/ca.crt'))[0], key: readPrivateKey(p.read('pki/ca.key')) }, new Date()))), manual],
  ['ca-key', 'note', 'pki/etcd/ca.crt', /not among these files/, (p) => p.remove('pki/etcd/ca.key'), manual],
  ['ca-key', 'note', 'pki/etcd/ca.key', /is encrypted/, (p) => p.sh('openssl pkey -in pki/etcd/ca.key -aes256 -passout pass:secret -out k && mv k pki/etcd/ca.key'), manual],
];

// prettier-ignore
export const FOLDER_CASES = [
  ['drift', 'warning', 'nodes/cp-1/pki/apiserver.crt', /adds api\.example\.com/, (p) => p.write('cluster.yaml', `${p.read('cluster.yaml')}\nextraSANs: [api.example.com]\n`)],
  ['drift', 'warning', 'cluster.yaml', /5 files differ.*nodes\/w-1/, (p) => p.remove('nodes/w-1')],
  ['cluster-folder', 'error', 'cluster.yaml', /^line \d+: .*expirey/, (p) => p.write('cluster.yaml', `${p.read('cluster.yaml')}\nexpirey: 1y\n`), manual],
  ['key-mismatch', 'error', 'nodes/w-1/pki/kubelet.crt', /does not match/, (p) => p.newKey('nodes/w-1/pki/kubelet.key')],
  ['key-mismatch', 'error', 'ca/etcd/ca.crt', /the CA/, (p) => p.newKey('ca/etcd/ca.key'), manual],
  ['wrong-trust', 'error', 'nodes/w-1/pki/ca.crt', /this trusts/, (p) => p.copy('ca/etcd/ca.crt', 'nodes/w-1/pki/ca.crt')],
  ['wrong-identity', 'error', 'nodes/w-1/kubelet.conf', /must be "system:node:w-1"/, (p) => p.signInto('nodes/w-1/kubelet.conf', { ca: 'ca/ca', cn: 'system:node:other', groups: ['system:nodes'] })],
  ['damaged-file', 'error', 'users/admin.conf', /is empty/, (p) => p.write('users/admin.conf', '')],
  ['revoked', 'warning', 'kept.conf', /"dodo" was removed on/, async (p) => { await p.sh('pki user add dodo && cp users/dodo.conf kept.conf && pki user remove dodo'); }, manual],
  ['unfinished-change', 'warning', '', /interrupted/, (p) => p.write('.pki/journal.staging', ''), manual],
  ['rotation-under-way', 'note', '', /CAs was started/, (p) => p.sh('pki rotate ca start'), manual],
];
