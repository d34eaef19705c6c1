import type { ComponentName } from '../kubernetes/components.ts';
import type { ClusterLocation } from '../support/command-line.ts';
import type { Probe, RolloutAction, Runner } from './model.ts';

/** All that the planner knows of a change. */
export interface RolloutFacts {
  /** Where the `pki` commands among the steps must look. */
  location: ClusterLocation;
  nodes?: NodeFacts[];
  /**
   * The change alters what is trusted or what signs. Then everything that reads a changed file
   * restarts, since open connections keep the trust that they began with; and API servers are drained.
   */
  isRotation?: boolean;
  /** Steps that are taken once, by phase. */
  once?: Partial<Record<OncePhase, RolloutAction[]>>;
  /** When the first replaced certificate expires, in ISO 8601. */
  by?: string;
}

export type OncePhase = 'first' | 'unknown-nodes' | 'clients' | 'cluster' | 'last';

export interface NodeFacts {
  name: string;
  files: NodeFiles;
  /** Every component that runs on the node, whether it is affected or not. */
  components: ComponentFacts[];
  /** Nothing runs there yet. */
  isNew?: boolean;
  /** Its kubelet must get its kubeconfig and certificate anew. */
  rejoins?: boolean;
  /** Absolute paths on the node that would be used in place of the new files. */
  staleFiles?: string[];
  /** When the first replaced certificate that it has loaded expires, in ISO 8601. */
  by?: string;
}

/** How a node's changed files reach it. */
export type NodeFiles =
  | { from: 'bundle' | 'copy'; folder: string; targetFolder: string; changes: NodeFileChange[] }
  /** They were changed on the node itself. */
  | { from: 'in-place' }
  /** Nothing says where on the node they belong. */
  | { from: 'unknown'; paths: string[] };

export interface NodeFileChange {
  /** Relative to the node's folder. */
  path: string;
  /** None for a file that was deleted. */
  mode: number | undefined;
  /** The node's own file stays if it has this text. */
  keepIfItHolds?: string;
}

export interface ComponentFacts {
  name: ComponentName;
  /** None if it is not known how the node runs it. */
  runner: Runner | undefined;
  /** The flags, without dashes, that name a changed file. */
  changedFileFlags: string[];
  /** Its manifest, unit or configuration file was edited. */
  isReconfigured?: boolean;
  /** `pki flags` now prints something else for it. */
  hasNewFlags?: boolean;
  /** Flags that must name another file in the same folder, and that could not be edited here. */
  repointed?: { flag: string; file: string }[];
  probe?: Probe;
}
