import type { ComponentName } from '../kubernetes/components.ts';
import type { AuthorityName } from '../kubernetes/trust-domains.ts';

/** How a component is started. Several components may share one unit. */
export type Launch = 'static-pod' | { unit: string };

/** Which files the components read, for a node where no manifest or unit says so. */
export interface FileLayout {
  /** The files that show a component to be on a node. */
  telltales: Partial<Record<ComponentName, string[]>>;
  /** The files that a flag may name, the likeliest first. */
  filesFor(component: ComponentName, flag: string): string[];
}

/** One way to install Kubernetes. Folders are absolute paths on a node. */
export interface Distribution {
  name: string;
  /** The folder that the `layout` counts from. */
  configDir: string;
  /** Where a node keeps credentials. They are read when a PATH is a node's whole file system. */
  credentialDirs: string[];
  /** Its other folders. Like those above, a path through one shows where the node's root is. */
  otherDirs: string[];
  layout?: FileLayout;
  /** Where the kubelet finds static pods. */
  manifestDir?: string;
  /** The kubelet's configuration file, if it has a fixed place. */
  kubeletConfig?: string;
  etcdDataDir?: string;
  launch(component: ComponentName): Launch;
  /** The common names that it gives its CAs. */
  authoritySubjects?: Partial<Record<AuthorityName, RegExp>>;
  /** The folder of the CAs, if it is one that `folder` does not lie in or beside. */
  authorityDirFor?: (folder: string) => string | undefined;
}
