import type { Kubeconfig, PemItem } from '../kubeconfig/read.ts';
import type { PkiError } from '../support/errors.ts';
import { memoized } from '../support/memoized.ts';
import type { KeyPath, SourceDocument } from '../yaml/source.ts';
import type { Certificate } from '../x509/certificate.ts';
import type { Block, Encoding, StoredKey } from './scan/blocks.ts';
import type { Distribution } from '../distributions/model.ts';
import type { ComponentName } from '../kubernetes/components.ts';
import type { FilePurpose } from '../kubernetes/file-flags.ts';
import type { CredentialRole } from '../kubernetes/credentials.ts';
import type { RefusedSetting } from '../kubernetes/parse-flags.ts';
import type { Version } from '../kubernetes/versions.ts';
import type { TrustDomain } from '../kubernetes/trust-domains.ts';

/** The credentials found on disk, and the links between them. */
export interface Inventory {
  /** One for each real file that holds something we know, or that something refers to. */
  files: InventoryFile[];
  /** One for each distinct certificate. */
  certificates: FoundCertificate[];
  /** Every copy of every private key. */
  keys: KeyCopy[];
  publicKeys: PublicKeyCopy[];
  nodes: ClusterNode[];
  /** Every mention of a credential by a component or a kubeconfig, found or not. */
  uses: Use[];
  /** The problems of the files that are in scope. */
  problems: Problem[];
  /** The cluster folders that the PATHs are, hold or lie in. */
  clusterDirs: string[];
  /** The store's folders in, and just around, the PATHs. */
  stateDirs: string[];
}

/**
 * How a file was found: as a PATH or under one, through a reference from such a file, or by
 * searching near the PATHs for issuers, keys and flags. `nearby` files are not in scope.
 */
export type FoundBy = 'given' | 'referenced' | 'nearby';

export type FileKind =
  /** PEM, DER or bare base64. */
  | 'credentials'
  | 'kubeconfig'
  /** Kubernetes objects, static pods and components' configuration files. */
  | 'manifest'
  | 'unit'
  | 'token-file'
  | 'password-file'
  | 'jwt'
  | 'other'
  | 'unreadable';

export interface InventoryFile {
  /**
   * The path to display. It starts with the PATH as typed, and uses a link's name if there is one.
   */
  path: string;
  /** The path with all links resolved inside the node's root. Changes must be written here. */
  realPath: string;
  /** Every absolute path by which it was reached. */
  names: string[];
  mode: number;
  uid: number;
  gid: number;
  /** Empty if unreadable. */
  bytes: Buffer;
  kind: FileKind;
  foundBy: FoundBy;
  /** Whether it is itself one of the PATHs. */
  named: boolean;
  /** None for a cluster folder's own files, such as `ca/` and `users/`. */
  node: ClusterNode | undefined;
  /** A `credentials` file has one container. A kubeconfig or a manifest has one for each field. */
  containers: PemContainer[];
  /** The flags and kubeconfig fields that name this file. */
  uses: Use[];
  /** What this file names or embeds, if it is a kubeconfig. */
  references: Use[];
  /** Files of equal bytes share the `data`: do not change it. */
  kubeconfig?: Kubeconfig;
  documents?: SourceDocument[];
  /** Why it, or a part of it, could not be read. */
  errors: PkiError[];
}

/**
 * A sequence of certificates and keys: a whole file, or one field of a kubeconfig or a manifest.
 */
export interface PemContainer {
  file: InventoryFile;
  embedded: Embedded | undefined;
  /** The bytes that the blocks' offsets refer to: the file's own, or the decoded base64. */
  bytes: Buffer;
  encoding: Encoding;
  /** Whether the file or the field holds `bytes` in base64. */
  base64: boolean;
  blocks: Block[];
  certificates: CertificateCopy[];
  keys: KeyCopy[];
  /** If the container is a whole file, this is the same array as the file's `uses`. */
  uses: Use[];
}

export interface Embedded {
  /** The index of the YAML document in the file. `keyPath` leads to the field within it. */
  document: number;
  keyPath: KeyPath;
  /** `user`, `cluster`, or the object's kind. */
  owner: string;
  /** The kubeconfig entry's name, or the object's `namespace/name`. */
  name: string;
  /** Such as `client-certificate-data`, `tls.crt` or `caBundle`. */
  field: string;
}

/** One occurrence of a PEM block: `container.bytes` from `start` to just after the END marker. */
export interface Copy {
  container: PemContainer;
  file: InventoryFile;
  start: number;
  end: number;
  line: number;
}

export interface FoundCertificate {
  certificate: Certificate;
  copies: CertificateCopy[];
  /** For a CA that a component's flags name: the domains that it serves. */
  domains?: TrustDomain[];
}

export interface CertificateCopy extends Copy {
  certificate: Certificate;
  found: FoundCertificate;
}

export interface KeyCopy extends Copy {
  key: StoredKey;
}

export interface PublicKeyCopy extends Copy {
  publicKey: Buffer;
}

export interface ClusterNode {
  /** NAME for a cluster folder's `nodes/NAME`; else the PATH, or the folder below it. */
  name: string;
  /** Absolute: its /etc/kubernetes, or the folder that stands for it. */
  dir: string;
  /** The cluster folder, if this is one of its bundles. */
  clusterDir: string | undefined;
  components: RunningComponent[];
  files: InventoryFile[];
}

/** Where a flag gets its value: on a command line, unless a field or a variable is named. */
export interface SettingPlace {
  file: InventoryFile;
  field?: string;
  variable?: string;
}

export interface ComponentSettings {
  /**
   * The values that count, by the flag's name without dashes. A boolean is `true` or `false`.
   * What variables and configuration files set is here too, under the names of their flags.
   */
  flags: Map<string, string[]>;
  places: Map<string, SettingPlace>;
  /** The flags that are set to a value that only the running node knows. */
  unknownFlags: Set<string>;
  /** What could not be read and may set any flag, such as a configuration file. */
  unread: string[];
  /** The settings with which the component does not start. */
  refused: (RefusedSetting & { file: InventoryFile })[];
  /** The manifest, unit, drop-in or script that holds the command line. */
  commandFile?: InventoryFile;
  workingDirectory?: string;
  /** The first of its configuration files. */
  config?: { file: InventoryFile; value: Record<string, unknown> };
}

export interface RunningComponent extends ComponentSettings {
  name: ComponentName;
  node: ClusterNode;
  /** `assumed`: nothing says how it is run, so its flags are guessed from the files' names. */
  runBy: 'static-pod' | 'systemd' | 'config-file' | 'assumed';
  /** For an `assumed` component, the distribution whose file names were recognized. */
  distribution?: Distribution;
  /** The manifest, the unit or the configuration file. */
  source: InventoryFile | undefined;
  /** The systemd unit's name. */
  unit?: string;
  /** The version that a static pod's image names. */
  version?: Version;
  /** A static pod's volumes. */
  mounts?: { mountPath: string; hostPath: string }[];
  uses: Use[];
}

/** One flag or kubeconfig field, and what it leads to. */
export interface Use {
  purpose: FilePurpose;
  /** None for a kubeconfig's own field, which is listed again for each component that reads it. */
  component: RunningComponent | undefined;
  /** Without dashes: the component's flag, else the kubeconfig's field. */
  flag: string;
  /** The kubeconfig entry that it is, or that the flag leads through. */
  entry?: { file: InventoryFile; name: string; index: number; item: PemItem | 'tokenFile' };
  /** The trust domain whose CA signs this certificate, or is trusted here. */
  domain?: TrustDomain;
  /** Whether CAs that are not the cluster's own are often trusted here too. */
  mayHoldOtherCAs?: boolean;
  role?: CredentialRole;
  /** The path as written, and what that is on this machine. None if the value is embedded. */
  written?: string;
  path?: string;
  /** `elsewhere`: on the node that these files were copied from, and not part of the copy. */
  state: 'found' | 'missing' | 'elsewhere';
  file?: InventoryFile;
  container?: PemContainer;
  /** For an SNI certificate, the names that its flag lists. */
  serverNames?: string[];
  /** For a certificate, where its key is said to be. */
  key?: Use;
}

export interface Problem {
  kind: 'unreadable' | 'damaged' | 'dangling';
  /** The file at fault; for a dangling reference, the one that makes it. */
  path: string;
  /** Names the path too. */
  message: string;
  hint?: string;
  use?: Use;
}

export const inScope = ({ foundBy }: InventoryFile): boolean => foundBy !== 'nearby';

/**
 * The copy that messages refer to. In order of importance, it is in scope, is not embedded, comes
 * first in its container, and has a short path.
 */
export const mainCopy = memoized(({ copies }: FoundCertificate): CertificateCopy => {
  const rank = (copy: CertificateCopy): number =>
    (inScope(copy.file) ? 0 : 4) +
    (copy.container.embedded ? 2 : 0) +
    Number(copy.container.certificates[0] !== copy);
  return copies.reduce((best, copy) =>
    (rank(copy) - rank(best) || copy.file.path.length - best.file.path.length) < 0 ? copy : best,
  );
});

/** Where in its file an embedded value is, such as `user admin: client-certificate-data`. */
export const embeddedFieldLabel = ({
  embedded,
}: Pick<PemContainer, 'embedded'>): string | undefined =>
  embedded && `${`${embedded.owner} ${embedded.name}`.trim()}: ${embedded.field}`;

/** The file, and the field if there is one. */
export const containerLabel = (container: Pick<PemContainer, 'file' | 'embedded'>): string =>
  container.embedded
    ? `${container.file.path} (${embeddedFieldLabel(container)})`
    : container.file.path;
