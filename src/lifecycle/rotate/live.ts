import { advertisedUrls, configuredUrls } from '../../cluster/server-urls.ts';
import type { FoundCertificate } from '../../inventory/model.ts';
import { findPrivateKey } from '../../inventory/pairing.ts';
import { certificateRoles } from '../../inventory/roles.ts';
import type { CredentialRole } from '../../kubernetes/credentials.ts';
import { type AuthorityName, servesAs, type TrustDomain } from '../../kubernetes/trust-domains.ts';
import { type ProbeRequest, probeRequest } from '../../remote/request.ts';
import { httpsOrigin, probeTls } from '../../remote/tls.ts';
import { unique } from '../../support/collections.ts';
import { MINUTE } from '../../support/duration.ts';
import { PkiError } from '../../support/errors.ts';
import { option } from '../../support/wording.ts';
import { decodeJwt } from '../../tokens/jwt.ts';
import { certificatePem, isIssuedBy } from '../../x509/certificate.ts';
import { buildExtensions } from '../../x509/extensions.ts';
import { generateKey, privateKeyPem } from '../../x509/keys.ts';
import { buildName } from '../../x509/name.ts';
import { signCertificate } from '../../x509/sign.ts';
import type { Reissue } from '../reissue/reissue.ts';
import { openTreeCluster } from '../reissue/recorded-facts.ts';
import type { Tree } from '../reissue/tree.ts';
import type { StageMove } from './rollout.ts';
import { signingAndStandbyKeys, type Rotation } from './state.ts';
import { requireAuthority } from './ca/trust.ts';

export interface LiveOptions {
  /** The API servers to check. Default: those that cluster.yaml or the manifests name. */
  servers?: string[];
  etcdServers?: string[];
}

export interface ServerCheck {
  url: string;
  ready: boolean;
  finding: string;
}

type ClientCredentials = ProbeRequest['client'];
/** Says whether the server at `url` is ready, and what was seen. */
type ReadinessCheck = (url: string) => Promise<[ready: boolean, finding: string]>;

const PROBE_USER = 'pki-rotation-check';

// A probe of a server's client port shows which clients it accepts, and what it serves. It cannot
// show what the server's own clients trust, or what etcd's peers do among themselves.
const CLIENT_TRUST_DOMAINS: TrustDomain[] = ['cluster-client', 'etcd-client', 'front-proxy'];
const SERVER_TRUST_DOMAINS: TrustDomain[] = ['cluster-server', 'etcd-server'];

/**
 * Checks that the current stage has reached the running servers. Before a key signs, they must
 * accept it. Before a key is dropped, they must use the other one.
 */
export async function checkServers(
  reissue: Reissue,
  rotation: Rotation,
  move: StageMove,
  options: LiveOptions,
): Promise<ServerCheck[]> {
  const { tree } = reissue;
  const checks: Promise<ServerCheck>[] = [];
  const run = (component: 'etcd' | 'kube-apiserver', check: ReadinessCheck): void => {
    const given = component === 'etcd' ? options.etcdServers : options.servers;
    for (const url of urlsToCheck(tree, component, given)) checks.push(runServerCheck(url, check));
  };
  for (const key of rotation.keys) {
    const keyIds = signingAndStandbyKeys(key, rotation.stage);
    const keyId = move === 'sign' ? keyIds.standby : keyIds.signing;
    const age = keyId === key.to ? 'new' : 'old';
    if (rotation.kind === 'sa')
      run(
        'kube-apiserver',
        (move === 'sign' ? verifiesWith : signsWith)(
          findAdminCredentials(tree),
          keyId,
          `the ${age} key`,
        ),
      );
    for (const authority of key.authorities) {
      const [ca, name] = [requireAuthority(tree, keyId), `the ${age} ${authority} CA`];
      const visible = move === 'sign' ? CLIENT_TRUST_DOMAINS : SERVER_TRUST_DOMAINS;
      if (!visible.some((domain) => servesAs([authority], domain))) continue;
      // A dry run has no certificate to show, and so cannot ask a server whom it trusts.
      const { isPreview } = tree.keyring;
      if (isPreview && move === 'sign') {
        reissue.notes.push(
          `a dry run signs nothing, so it did not check that servers trust ${name}`,
        );
        continue;
      }
      const client = isPreview ? undefined : await issueProbeClient(reissue, ca, authority);
      run(
        servesAs([authority], 'etcd') ? 'etcd' : 'kube-apiserver',
        move === 'sign'
          ? acceptsClient(client!, authority, name)
          : servesCertificateFrom(ca, client, name),
      );
    }
  }
  return Promise.all(checks);
}

async function runServerCheck(url: string, check: ReadinessCheck): Promise<ServerCheck> {
  try {
    const [ready, finding] = await check(url);
    return { url, ready, finding };
  } catch (error) {
    if (!(error instanceof PkiError || error instanceof SyntaxError)) throw error;
    return {
      url,
      ready: false,
      finding: error instanceof PkiError ? error.message : 'its answer is not JSON',
    };
  }
}

function urlsToCheck(tree: Tree, name: 'etcd' | 'kube-apiserver', given: string[] = []): string[] {
  const urls = given.length > 0 ? given : urlsInFiles(tree, name);
  if (urls.length > 0) return unique(urls.map(httpsOrigin));
  throw new PkiError('USAGE', `${option('live')}: the files do not say where ${name} listens`, {
    hint: `name each with ${option(name === 'etcd' ? 'etcdServers' : 'servers')} https://HOST:PORT`,
  });
}

function urlsInFiles(tree: Tree, name: 'etcd' | 'kube-apiserver'): string[] {
  const config = openTreeCluster(tree)?.config;
  if (config) {
    const nodes = config.nodes.filter(({ roles }) =>
      roles.includes(name === 'etcd' ? name : 'control-plane'),
    );
    if (name !== 'etcd' && nodes.length === 1) return [config.endpoint];
    return nodes.flatMap((node) => configuredUrls(config, node, name));
  }
  const components = tree.inventory.nodes.flatMap((node) => node.components);
  return components.filter((component) => component.name === name).flatMap(advertisedUrls);
}

const unexpiredWithRole = ({ inventory, now }: Tree, role: CredentialRole): FoundCertificate[] =>
  inventory.certificates.filter(
    (found) => found.certificate.notAfter > now && certificateRoles(found).includes(role),
  );

/** A client certificate that is valid for one minute. Its key is never stored. */
async function issueProbeClient(
  reissue: Reissue,
  ca: FoundCertificate,
  authority: AuthorityName,
): Promise<ClientCredentials> {
  const { pem, publicKey } = await generateKey('ecdsa-p256');
  // The API server recognizes a front proxy by its common name.
  const proxy =
    authority === 'front-proxy'
      ? unexpiredWithRole(reissue.tree, 'front-proxy-client')[0]
      : undefined;
  const spec = {
    subject: proxy?.certificate.subject ?? buildName([{ type: 'CN', value: PROBE_USER }]),
    publicKey,
    extensions: buildExtensions({
      usages: ['digital signature', 'client auth'],
      sans: [],
      isCA: false,
    }),
    lifetime: MINUTE,
  };
  const { certificate } = await signCertificate(
    spec,
    await reissue.loadSigner(ca),
    reissue.tree.now,
  );
  return { cert: certificatePem(certificate), key: pem };
}

const acceptsClient =
  (client: ClientCredentials, authority: AuthorityName, name: string): ReadinessCheck =>
  async (url) => {
    const headers = authority === 'front-proxy' ? { 'X-Remote-User': PROBE_USER } : undefined;
    const { status } = await probeRequest(url, { path: '/version', client, headers });
    return status === 401 ? [false, `does not trust ${name}`] : [true, `trusts ${name}`];
  };

const servesCertificateFrom =
  (ca: FoundCertificate, client: ClientCredentials | undefined, name: string): ReadinessCheck =>
  async (url) => {
    const { certificates } = await probeTls(url, { client });
    const ready = isIssuedBy(certificates[0], ca.certificate);
    return [ready, `its certificate is ${ready ? '' : 'not '}from ${name}`];
  };

function findAdminCredentials(tree: Tree): ClientCredentials {
  for (const found of [
    ...unexpiredWithRole(tree, 'super-admin'),
    ...unexpiredWithRole(tree, 'admin'),
  ]) {
    const key = findPrivateKey(tree.inventory, found);
    if (key.state === 'present')
      return { cert: certificatePem(found.certificate), key: privateKeyPem(key.key) };
  }
  throw new PkiError(
    'NOT_FOUND',
    `${option('live')} needs an administrator's certificate and key`,
    {
      hint: 'add admin.conf or super-admin.conf as a PATH',
    },
  );
}

async function requestJson<T>(url: string, request: ProbeRequest): Promise<T> {
  const { status, text } = await probeRequest(url, request);
  if (status < 300) return JSON.parse(text) as T;
  throw new PkiError('CONNECTION_FAILED', `answers ${status} for ${request.path}`);
}

const toJwtKeyId = (keyId: string): string => Buffer.from(keyId, 'hex').toString('base64url');

const verifiesWith =
  (client: ClientCredentials, keyId: string, name: string): ReadinessCheck =>
  async (url) => {
    const { keys } = await requestJson<{ keys?: { kid: string }[] }>(url, {
      path: '/openid/v1/jwks',
      client,
    });
    const ready = keys?.some(({ kid }) => kid === toJwtKeyId(keyId)) ?? false;
    return [ready, `${ready ? 'accepts' : 'does not accept'} ${name}`];
  };

/** Requests a token for an audience that nothing accepts, to see which key signs it. */
const signsWith =
  (client: ClientCredentials, keyId: string, name: string): ReadinessCheck =>
  async (url) => {
    type Accounts = { items?: { metadata: { name: string; namespace: string } }[] };
    const { items } = await requestJson<Accounts>(url, {
      path: '/api/v1/serviceaccounts?limit=1',
      client,
    });
    const account = items?.[0]?.metadata;
    if (!account) return [true, 'has no service account, and so no token'];
    const [namespace, accountName] = [account.namespace, account.name].map(encodeURIComponent);
    const { status } = await requestJson<{ status?: { token?: string } }>(url, {
      path: `/api/v1/namespaces/${namespace}/serviceaccounts/${accountName}/token`,
      client,
      body: { spec: { audiences: [PROBE_USER], expirationSeconds: 600 } },
    });
    const ready = decodeJwt(status?.token ?? '').keyId === toJwtKeyId(keyId);
    return [ready, `${ready ? 'signs' : 'does not sign'} with ${name}`];
  };
