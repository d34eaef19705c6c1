import { createHash } from 'node:crypto';
import type { IssuerName } from '../profiles/schema.ts';
import { PLAIN_SYSTEMD } from '../distributions/systemd.ts';

// The paths in a cluster folder, relative to that folder.

/** Each CA's profile, and its file name without the extension, in `ca/` and in a node's `pki/`. */
export const AUTHORITIES: Record<IssuerName, { stem: string; profile: string }> = {
  cluster: { stem: 'ca', profile: 'ca' },
  etcd: { stem: 'etcd/ca', profile: 'etcd-ca' },
  'front-proxy': { stem: 'front-proxy-ca', profile: 'front-proxy-ca' },
};

export function authorityFiles(
  issuer: IssuerName,
): Record<'certificate' | 'key' | 'chain' | 'crl', string> {
  const stem = `ca/${AUTHORITIES[issuer].stem}`;
  return {
    certificate: `${stem}.crt`,
    key: `${stem}.key`,
    chain: `${stem}-chain.crt`,
    crl: `${stem}.crl`,
  };
}

export const SERVICE_ACCOUNT_KEY = 'ca/sa.key';
export const SERVICE_ACCOUNT_PUBLIC_KEYS = 'ca/sa.pub';
export const DEFAULT_INSTALL_DIR = PLAIN_SYSTEMD.configDir;
export const BUILT_IN_USERS = ['admin', 'super-admin', 'bootstrap-kubelet'];
export const TOKENS_FOLDER = 'tokens';
export const CLUSTER_INFO = 'cluster-info.yaml';
export const PUBLIC_MODE = 0o644;

export const nodeFile = (node: string, file: string): string => `nodes/${node}/${file}`;

/** The node and the path in its bundle, for a path under `nodes/`. */
export function splitNodeFile(path: string): { node: string; file: string } | undefined {
  const [, node, file] = /^nodes\/([^/]+)\/(.+)$/.exec(path) ?? [];
  return node === undefined ? undefined : { node, file: file! };
}

const MAX_STEM_BYTES = 160;

/** Turns any name into a safe file name. Special characters are escaped as in a URL. */
export function fileStem(name: string): string {
  const escape = (text: string): string => Buffer.from(text).toString('hex').replace(/../g, '%$&');
  const stem = name.replace(/^[.-]|[^\p{L}\p{N}@._+-]/gu, escape);
  if (Buffer.byteLength(stem) <= MAX_STEM_BYTES) return stem;
  const digest = createHash('sha256').update(name).digest('hex').slice(0, 16);
  return `${Array.from(stem).slice(0, 32).join('')}~${digest}`;
}

export const userFile = (name: string): string => `users/${fileStem(name)}.conf`;

/** Whether a file holds a CA, signing or encryption key, which nothing could make again. */
export function holdsIrreplaceableKey(path: string): boolean {
  return /^(ca|nodes)\/(.*\/)?((front-proxy-ca|ca|sa)(-\w+)?\.key|encryption\.yaml)$/.test(path);
}

/** The files of the next CA, which has been requested or imported but does not sign yet. */
export function nextAuthorityFiles(
  issuer: IssuerName,
): Record<'certificate' | 'key' | 'chain' | 'request', string> {
  const { stem, profile } = AUTHORITIES[issuer];
  const next = `ca/${stem}-next`;
  return {
    certificate: `${next}.crt`,
    key: `${next}.key`,
    chain: `${next}-chain.crt`,
    request: `requests/${profile}.csr`,
  };
}
