import type { CertificateSummary } from '../x509/certificate.ts';
import type { ExtensionSummary } from '../x509/extension-text.ts';
import type { ExpiryState } from '../inventory/expiry.ts';
import type { ComponentName } from '../kubernetes/components.ts';
import type { CredentialRole } from '../kubernetes/credentials.ts';
import type { AuthorityName } from '../kubernetes/trust-domains.ts';

/** Where an item is. */
export interface ItemLocation {
  /** A file, `standard input`, or an endpoint. */
  path: string;
  /** Within a kubeconfig or a manifest, such as `user admin: client-certificate-data`. */
  field?: string | undefined;
}

export interface UserAndGroups {
  user: string | undefined;
  groups: string[];
}

export interface CertificateItem extends ItemLocation, CertificateSummary {
  kind: 'certificate';
  state: ExpiryState;
  /** What a leaf is for, and which CA a CA is. */
  roles: CredentialRole[];
  authorities: AuthorityName[];
  keyAlgorithm: string;
  signatureAlgorithm: string;
  publicKeySha256: string;
  selfSigned: boolean;
  /** Where the CA is whose key made the signature, if it is among the inputs. */
  issuerPath: string | undefined;
  /** The key that goes with this copy, if there is one. */
  key: { state: 'present' | 'encrypted' | 'mismatched' | 'unreadable'; path: string } | undefined;
  /** Such as `kube-apiserver --tls-cert-file`. */
  usedBy: string[];
  /** With `verbose`. */
  extensions?: ExtensionSummary[];
}

export interface KeyItem extends ItemLocation {
  kind: 'private-key' | 'public-key';
  format?: 'pkcs1' | 'sec1' | 'pkcs8';
  encrypted?: boolean;
  /** Unknown for a key that stays encrypted. */
  keyAlgorithm: string | undefined;
  publicKeySha256: string | undefined;
  /** Where a certificate of this key is. */
  certificatePath: string | undefined;
  /** The `kid` of its tokens, if it is a service-account key. */
  tokenKeyId: string | undefined;
  usedBy: string[];
}

export interface RequestItem extends ItemLocation, UserAndGroups {
  kind: 'request';
  subject: string;
  sans: string[];
  keyAlgorithm: string;
  publicKeySha256: string;
  signatureValid: boolean;
  extensions?: ExtensionSummary[];
}

export interface CrlItem extends ItemLocation {
  kind: 'crl';
  issuer: string;
  issuerPath: string | undefined;
  thisUpdate: string;
  nextUpdate: string | undefined;
  revoked: { serial: string; revokedAt: string }[];
}

export interface KubeconfigContext extends UserAndGroups {
  name: string;
  current: boolean;
  server: string | undefined;
  namespace: string | undefined;
  /** How it authenticates, in words, such as `certificate` or `exec aws`. */
  credentials: string[];
  /** The user that it impersonates. */
  as: string | undefined;
  /** Whether it leaves the server's certificate unchecked. */
  insecure: boolean;
  /** The entries that it names and the file lacks, such as `user "dodo"`. */
  missing: string[];
  notAfter: string | undefined;
}

export interface KubeconfigItem extends ItemLocation {
  kind: 'kubeconfig';
  contexts: KubeconfigContext[];
  usedBy: string[];
}

export interface SecretsFileItem extends ItemLocation {
  kind: 'token-file' | 'password-file';
  rows: { line: number; user: string; uid: string; groups: string[] }[];
  /** The lines that the API server reads differently from how they look. */
  traps: { line: number; message: string }[];
  usedBy: string[];
}

export interface JwtItem extends ItemLocation, UserAndGroups {
  kind: 'jwt';
  /** `other`: not a service account's. */
  type: 'bound' | 'legacy' | 'other';
  algorithm: string;
  keyId: string | undefined;
  issuer: string | undefined;
  subject: string | undefined;
  audiences: string[];
  /** Such as `pod web-0`. */
  boundTo: string[];
  issuedAt: string | undefined;
  notBefore: string | undefined;
  notAfter: string | undefined;
  /** Whether a key at hand made the signature, and where that key is. */
  verified: boolean;
  keyPath: string | undefined;
}

export interface BootstrapTokenItem extends ItemLocation, UserAndGroups {
  kind: 'bootstrap-token';
  notAfter: string | undefined;
  /** Why the API server would refuse it. */
  refusal: string | undefined;
}

/** A Secret or a CertificateSigningRequest. What it holds follows as items of their own. */
export interface ObjectItem extends ItemLocation {
  kind: 'secret' | 'signing-request';
  name: string;
  facts: Record<string, string>;
}

/** A static pod, a systemd unit or a configuration file, with the credentials that it names. */
export interface ComponentItem extends ItemLocation {
  kind: 'component';
  name: ComponentName;
  runBy: 'static-pod' | 'systemd' | 'config-file' | 'assumed';
  files: { flag: string; path: string; state: 'found' | 'missing' | 'elsewhere' }[];
}

export interface OtherItem extends ItemLocation {
  kind: 'other';
  description: string;
}

/** One thing that was found. It holds no key, token or password. */
export type Item =
  | CertificateItem
  | KeyItem
  | RequestItem
  | CrlItem
  | KubeconfigItem
  | SecretsFileItem
  | JwtItem
  | BootstrapTokenItem
  | ObjectItem
  | ComponentItem
  | OtherItem;
