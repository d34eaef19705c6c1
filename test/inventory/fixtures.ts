import * as fs from 'node:fs';
import { dirname, join } from 'node:path';
import { DAY } from '../../src/support/duration.ts';
import { renderYaml } from '../../src/yaml/write.ts';
import { certificatePem } from '../../src/x509/certificate.ts';
import { buildExtensions } from '../../src/x509/extensions.ts';
import { generateKey, readPrivateKey } from '../../src/x509/keys.ts';
import { buildName } from '../../src/x509/name.ts';
import { parseSans } from '../../src/x509/san.ts';
import { signCertificate } from '../../src/x509/sign.ts';
import { execOk, tempDir } from '../harness/pki.ts';

export const inDays = (days) => new Date(Date.now() + days * DAY);
export const base64 = (bytes) => Buffer.from(bytes).toString('base64');

/** A certificate valid `from` one day `to` another, counted from now: a CA, or with `issuer` a leaf. */
export async function issue(cn, options = {}) {
  const {
    issuer,
    isCA = !issuer,
    groups = [],
    sans = [],
    from = -1,
    to = isCA ? 3650 : 365,
  } = options;
  const keyPem = options.keyPem ?? (await generateKey('ecdsa-p256')).pem;
  const key = readPrivateKey(keyPem);
  const usages = isCA
    ? ['cert sign', 'crl sign']
    : [sans.length > 0 ? 'server auth' : 'client auth'];
  const spec = {
    subject: buildName([
      ...groups.map((value) => ({ type: 'O', value })),
      { type: 'CN', value: cn },
    ]),
    publicKey: key.publicKey,
    extensions: buildExtensions({ usages, sans: parseSans(sans), isCA }),
    lifetime: (to - from) * DAY,
    serial: options.serial,
  };
  // Other tools let a certificate start before, and end after, its issuer.
  const timeless = { notBefore: inDays(-9000), notAfter: inDays(9000) };
  const signer = issuer
    ? { key: issuer.key, certificate: { ...issuer.certificate, ...timeless } }
    : { key };
  const { certificate } = await signCertificate(spec, signer, inDays(from));
  return { certificate, key, keyPem, pem: certificatePem(certificate) };
}

export function kubeconfig(cluster, user) {
  return renderYaml({
    apiVersion: 'v1',
    kind: 'Config',
    clusters: [{ name: 'c', cluster: { server: 'https://127.0.0.1:6443', ...cluster } }],
    users: [{ name: 'u', user }],
    contexts: [{ name: 'x', context: { cluster: 'c', user: 'u' } }],
    'current-context': 'x',
  });
}

export const embeddedKubeconfig = (ca, leaf) =>
  kubeconfig(
    { 'certificate-authority-data': base64(ca.pem) },
    { 'client-certificate-data': base64(leaf.pem), 'client-key-data': base64(leaf.keyPem) },
  );

export function link(dir, name, target) {
  fs.mkdirSync(dirname(join(dir, name)), { recursive: true });
  fs.symlinkSync(target, join(dir, name));
}

export const fileAt = (inventory, end) =>
  inventory.files.find(({ path }) => path.endsWith(`/${end}`));

/** The last certificate in a file: a kubeconfig's CA comes before its user. */
export const foundIn = (inventory, end) =>
  fileAt(inventory, end)
    .containers.flatMap((container) => container.certificates)
    .at(-1).found;

/** A worker as kubeadm's packages leave it, with a kubelet that has rotated once. */
export async function workerRoot({ rotate = true } = {}) {
  const ca = await issue('kubernetes');
  const node = { issuer: ca, groups: ['system:nodes'] };
  const old = await issue('system:node:w1', { ...node, from: -400, to: -35 });
  const current = await issue('system:node:w1', node);
  const pem = '/var/lib/kubelet/pki/kubelet-client-current.pem';
  const root = tempDir({
    'etc/kubernetes/pki/ca.crt': ca.pem,
    'etc/kubernetes/kubelet.conf': kubeconfig(
      { 'certificate-authority-data': base64(ca.pem) },
      { 'client-certificate': pem, 'client-key': pem },
    ),
    'var/lib/kubelet/pki/kubelet-client-2020-01-01-00-00-00.pem': old.pem + old.keyPem,
    'var/lib/kubelet/pki/kubelet-client-2021-01-01-00-00-00.pem': current.pem + current.keyPem,
    'var/lib/kubelet/config.yaml': renderYaml({
      kind: 'KubeletConfiguration',
      rotateCertificates: rotate,
      readOnlyPort: 10255,
      authentication: { x509: { clientCAFile: '/etc/kubernetes/pki/ca.crt' } },
    }),
    'var/lib/kubelet/kubeadm-flags.env':
      'KUBELET_KUBEADM_ARGS="--read-only-port=0 --node-ip 10.0.0.7"\n',
    'usr/lib/systemd/system/kubelet.service': '[Service]\nExecStart=/usr/bin/kubelet --v=9\n',
    'usr/lib/systemd/system/kubelet.service.d/10-kubeadm.conf': [
      '[Service]',
      'Environment="KUBECONFIG_ARGS=--bootstrap-kubeconfig=/etc/kubernetes/bootstrap-kubelet.conf --kubeconfig=/etc/kubernetes/kubelet.conf"',
      '# Environment="KUBECONFIG_ARGS="',
      'EnvironmentFile=-/var/lib/kubelet/kubeadm-flags.env',
      'EnvironmentFile=-/etc/default/kubelet',
      'ExecStart=',
      'ExecStart=/usr/bin/kubelet $KUBECONFIG_ARGS \\',
      '  --config=${CONFIG} $KUBELET_KUBEADM_ARGS $KUBELET_EXTRA_ARGS',
    ].join('\n'),
    'etc/systemd/system/kubelet.service.d/20-config.conf':
      '[Service]\nEnvironment=CONFIG=/var/lib/kubelet/config.yaml\n',
  });
  link(root, pem, '/var/lib/kubelet/pki/kubelet-client-2021-01-01-00-00-00.pem');
  return { root, current };
}

/** One file of each format, made by openssl, with the passphrase `secret` where there is one. */
export async function opensslTree() {
  const dir = tempDir({
    'leaf.ext':
      'extendedKeyUsage=clientAuth,serverAuth\nsubjectAltName=DNS:a.example,IP:10.0.0.1,URI:spiffe://x/y\n1.2.3.4=critical,ASN1:UTF8String:hello\n',
    'ca.cnf':
      '[ca]\ndefault_ca=own\n[own]\ndatabase=index\ndefault_md=sha256\ndefault_crl_days=30\n',
    index: '',
    passphrase: 'secret\n',
  });
  const commands = `
    req -x509 -newkey rsa:2048 -nodes -keyout root.priv -out root -subj /CN=root -days 3650 -addext nameConstraints=permitted;DNS:example,excluded;IP:10.9.0.0/255.255.0.0
    ecparam -genkey -name prime256v1 -out sec1
    req -new -key sec1 -subj /O=dev/O=ops/CN=dodo -out request
    x509 -req -in request -CA root -CAkey root.priv -set_serial 4660 -days 90 -extfile leaf.ext -out leaf
    x509 -in leaf -text -out leaf.text
    x509 -in leaf -outform der -out leaf.bin
    req -in request -outform der -out request.bin
    ca -config ca.cnf -cert root -keyfile root.priv -revoke leaf
    ca -config ca.cnf -cert root -keyfile root.priv -gencrl -out list
    crl -in list -outform der -out list.bin
    crl2pkcs7 -in list -certfile leaf -certfile root -out p7
    crl2pkcs7 -nocrl -certfile leaf -outform der -out p7.bin
    pkcs12 -export -in leaf -inkey sec1 -passout pass:secret -out p12.bin
    rsa -in root.priv -traditional -out pkcs1
    rsa -in root.priv -traditional -outform der -out pkcs1.bin
    rsa -in root.priv -traditional -aes128 -passout pass:secret -out pkcs1.locked
    rsa -in root.priv -RSAPublicKey_out -out pkcs1.public
    ec -in sec1 -outform der -out sec1.bin
    ec -in sec1 -pubout -out public
    ec -in sec1 -pubout -outform der -out public.bin
    pkcs8 -topk8 -nocrypt -in sec1 -outform der -out pkcs8.bin
    pkcs8 -topk8 -in sec1 -passout pass:secret -out pkcs8.locked
    pkcs8 -topk8 -in sec1 -passout pass:secret -outform der -out pkcs8.locked.bin
    genpkey -algorithm ed25519 -out ed25519`;
  for (const command of commands.trim().split(/\n\s*/))
    await execOk('openssl', command.split(' '), { cwd: dir });
  return dir;
}
