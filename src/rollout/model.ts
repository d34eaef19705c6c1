import type { ComponentName } from '../kubernetes/components.ts';

/** What a change asks of the nodes, the cluster and people: phases, to take in order. */
export type Rollout = RolloutPhase[];

export type PhaseKind =
  | 'first'
  | 'control-planes'
  | 'etcd-members'
  | 'nodes'
  | 'unknown-nodes'
  | 'clients'
  | 'cluster'
  | 'last';

export interface RolloutPhase {
  kind: PhaseKind;
  title: string;
  /** The steps are taken for each of these nodes. With none, they are taken once. */
  nodes: string[];
  /** All steps end on one node before they begin on the next. */
  oneAtATime: boolean;
  /** When the first certificate that this phase replaces expires, in ISO 8601. */
  by?: string;
  steps: RolloutStep[];
}

/** This machine, the phase's node (as root), the cluster's API, or a person. */
export type StepPlace = 'local' | 'node' | 'api' | 'person';

/** What to do as data, then the same for people: in words, and for a POSIX shell. */
export type RolloutStep = RolloutAction & StepDescription;

export interface StepDescription {
  on: StepPlace;
  text: string;
  /** Does the step. It is the same for every node of the phase. */
  command?: string;
  /** Commands that differ by node, in order. */
  nodeCommands?: NodeCommand[];
}

export interface NodeCommand {
  node: string;
  on: 'local' | 'node';
  command: string;
}

export type RolloutAction =
  | InstallAction
  /** With `killAfterSeconds`, the process gets only that long to end its requests. */
  | { action: 'restart'; component: ComponentName; runner: Runner; killAfterSeconds?: number }
  | { action: 'stop' | 'start'; component: ComponentName; runner: Runner }
  /** Nothing to do: the component reads the new files by itself. */
  | { action: 'reload'; component: ComponentName }
  | { action: 'await-ready'; component: ComponentName; probe: Probe; timeoutSeconds: number }
  /** Takes the node's API server out of the load balancer, or returns it. */
  | { action: 'drain' | 'undrain' }
  | { action: 'move-leader'; onlyIf: 'leader'; holdRequests: boolean; settleSeconds: number }
  /** Points a flag, named without dashes, at another file in the folder of its present one. */
  | { action: 'set-flag'; component: ComponentName; flag: string; file: string }
  /** Gives components the flags that `pki flags` prints. `set-up` also starts them for the first time. */
  | { action: 'update-flags' | 'set-up'; components: ComponentName[] }
  /** Has systemd read its edited units. Until then, a restart uses the old flags. */
  | { action: 'reload-units' }
  /** Deletes what a kubelet got for its token, so that it asks again. */
  | { action: 'rejoin'; deletions: string[] }
  /** Changed files that no known component reads, such as people's kubeconfigs. */
  | { action: 'update-clients'; files: string[] }
  | { action: 'ensure-namespace'; name: string; kubeconfig?: string }
  | { action: 'apply-manifests'; paths: string[]; kubeconfig?: string }
  | { action: 'delete-object'; object: ObjectReference }
  /** `until` is in ISO 8601. */
  | { action: 'wait'; reason: 'token-refresh'; until: string }
  | ManualAction;

export interface InstallAction {
  action: 'install';
  /** A cluster folder's bundle, whose CA keys may be encrypted here; or a copy of a node's files. */
  from: 'bundle' | 'copy';
  /** Each node's folder on this machine. */
  sources: { node: string; folder: string }[];
  /** The folder on the node that each source folder corresponds to. */
  targetFolder: string;
  /**
   * What changed, and what that needs. `source` is relative to the node's folder, and `target` is
   * absolute. If the node's own file has the text `keepIfItHolds`, the node manages it, and it stays.
   */
  files: { source: string; target: string; mode: number; keepIfItHolds?: string }[];
  /** True for a new node, whose `files` are all that its bundle holds. */
  wholeBundle: boolean;
  /** Absolute paths on the node. */
  deletions: string[];
}

/** Work that takes a person's decision, or a fact that the files do not hold. */
export interface ManualAction {
  action: 'manual';
  code: ManualCode;
  text: string;
  component?: ComponentName;
  files?: string[];
  /** Does the work, once a person has decided on it. */
  command?: string;
  /** Changes nothing: lists what the work concerns. */
  listCommand?: string;
}

export type ManualCode =
  | 'bring-in-ca'
  | 'check-health'
  | 'check-token-key'
  | 'copy-files'
  | 'move-etcd-member'
  | 'move-other-holders'
  | 'publish-cluster-info'
  | 'publish-jwks'
  | 'reissue-signed-requests'
  | 'remove-etcd-member'
  | 'renew-kubelets'
  | 'replace-legacy-tokens'
  | 'restart-aggregated-servers'
  | 'restart-component'
  | 'restart-pods'
  | 'restore-nodes'
  | 'sign-requests'
  | 'trust-elsewhere'
  | 'update-ca-bundles'
  | 'update-unknown-nodes';

/** How a node runs a component. `manifest` is an absolute path on the node. */
export type Runner = { kind: 'systemd'; unit: string } | { kind: 'static-pod'; manifest: string };

/** A request, made on the node, that succeeds once a server is ready. Paths are on the node. */
export interface Probe {
  url: string;
  /** The address to connect to, if the URL's host is only the name to verify. */
  address?: string;
  ca: string;
  certificate: string;
  key: string;
}

export interface ObjectReference {
  kind: string;
  name: string;
  namespace?: string;
}
