import { readAuthority } from '../../cluster/authorities.ts';
import { openCluster } from '../../cluster/cluster.ts';
import type { ClusterConfig } from '../../cluster/config/config.ts';
import { parseEndpoint } from '../../cluster/config/values.ts';
import { at, PkiError } from '../../support/errors.ts';
import { readBytes } from '../../support/files.ts';
import { option } from '../../support/wording.ts';
import { readVerificationKeys, type VerificationKey } from '../../tokens/signing-keys.ts';
import { type Certificate, certificatePem } from '../../x509/certificate.ts';
import { mayBeCA } from '../../x509/chain.ts';
import { type Passphrase, readCertificateFile } from '../../x509/key-files.ts';
import { requireClusterDir } from '../../cluster/require-directory.ts';

const KUBEADM_ISSUER = 'https://kubernetes.default.svc.cluster.local';

export interface ServiceAccountSettings {
  keys: string[];
  issuer: string;
  /** Those that the API server accepts, where they are not its issuers. */
  audiences?: string[];
}

/** The key files and the issuer: those given, and for the rest the cluster folder's. */
export function serviceAccountSettings(
  { dir, keys = [], issuer }: { dir?: string; keys?: string[]; issuer?: string },
  clusterKey: string,
): ServiceAccountSettings {
  if (keys.length > 0 && dir === undefined) return { keys, issuer: issuer ?? KUBEADM_ISSUER };
  const { config, draft } = openCluster(requireClusterDir(dir, option('key')));
  return {
    keys: keys.length > 0 ? keys : [draft.displayPath(clusterKey)],
    issuer: issuer ?? config.serviceAccount.issuer,
    audiences: config.serviceAccount.audiences,
  };
}

export async function readKeyFiles(
  paths: string[],
  passphrase?: Passphrase,
): Promise<VerificationKey[]> {
  const keys: VerificationKey[] = [];
  for (const path of paths)
    keys.push(...(await readVerificationKeys(readBytes(path), path, passphrase)));
  return keys;
}

/** Where a client finds the API server, and what it trusts. */
export interface ClusterAddress {
  name: string;
  server: string;
  /** The cluster's own CAs. A node trusts clients by these, so they leave out any outside root. */
  trusted: Certificate[];
  serverTrust: string;
  /** Absent for a cluster without a folder. */
  config?: ClusterConfig;
}

/** The server and the CA: those given, and for the rest the cluster folder's. */
export function clusterAddress({
  dir,
  caCert,
  server,
}: {
  dir?: string;
  caCert?: string;
  server?: string;
}): ClusterAddress {
  const given =
    server === undefined ? undefined : at(option('server'), () => parseEndpoint(server));
  if (caCert !== undefined && dir === undefined) {
    if (given === undefined)
      throw new PkiError('USAGE', `${option('caCert')} needs ${option('server', 'URL')}`);
    return { name: new URL(given).host, server: given, ...readTrustFile(caCert) };
  }
  const { name, config, draft } = openCluster(
    requireClusterDir(dir, `${option('caCert')} and ${option('server')}`),
  );
  const { trusted, serverTrust } =
    caCert === undefined ? readAuthority(draft, 'cluster') : readTrustFile(caCert);
  return { name, server: given ?? config.endpoint, trusted, serverTrust, config };
}

function readTrustFile(path: string): Pick<ClusterAddress, 'trusted' | 'serverTrust'> {
  const trusted = readCertificateFile(path);
  if (!trusted.every(mayBeCA)) {
    throw new PkiError('CA_INVALID', `${path}: holds a certificate that is not a CA's`);
  }
  return { trusted, serverTrust: certificatePem(...trusted) };
}
