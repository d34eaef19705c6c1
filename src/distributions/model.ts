import type { ComponentName } from '../kubernetes/components.ts';
import type { AuthorityName } from '../kubernetes/trust-domains.ts';

/** How a component is started. Several components may share one unit. */
export type LaunchMethod = 'static-pod' | { unit: string };

/** Which files the components read, for a node where no manifest or unit says so. */
export interface FileLayout {
  /** The files that show a component to be on a node. */
  markerFiles: Partial<Record<ComponentName, string[]>>;
  /** The files that a flag may name, the likeliest first. */
  filesFor(component: ComponentName, flag: string): string[];
}

/** A kubeconfig whose credential a node renews by itself. */
export interface SelfManagedFile {
  /** Relative to `configDir`. */
  file: string;
  /** The file that it names once the node has taken over. */
  credential: string;
}

/** One way to install Kubernetes. Folders are absolute paths on a node. */
export interface Distribution {
  name: string;
  /** The folder that the paths in `layout` are relative to. */
  configDir: string;
  /** Where a node keeps credentials. They are read when a PATH is a node's whole file system. */
  credentialDirs: string[];
  /**
   * Its other folders. A path that contains one of these, or a folder above, reveals the node's
   * root.
   */
  otherDirs: string[];
  layout?: FileLayout;
  /** Where the kubelet finds static pods. */
  manifestDir?: string;
  /** The kubelet's configuration file, if it has a fixed path. */
  kubeletConfig?: string;
  etcdDataDir?: string;
  launch(component: ComponentName): LaunchMethod;
  selfManaged: SelfManagedFile[];
  /** The common names that it gives its CAs. */
  authoritySubjects?: Partial<Record<AuthorityName, RegExp>>;
  /** Finds the folder of the CAs, if that is not a parent or a sibling of `folder`. */
  authorityDirFor?: (folder: string) => string | undefined;
}
