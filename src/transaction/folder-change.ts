import type { IssuedCredential, RetiredCredential } from '../lifecycle/apply/credentials.ts';
import type { ApplyPlan } from '../lifecycle/apply/plan.ts';
import type { ChangedFile } from '../cluster/draft.ts';
import type { Rollout } from '../rollout/model.ts';

/** What a change did to a cluster folder, and what is left to do. */
export interface FolderChange {
  dir: string;
  /** The cluster's name. */
  name: string;
  endpoint: string;
  /** Their paths are relative to `dir`. */
  files: ChangedFile[];
  issued: IssuedCredential[];
  /** Certificates that left the folder. They work until they expire. */
  retired: RetiredCredential[];
  /** The requests that an outside CA has yet to sign. */
  requests: string[];
  rollout: Rollout;
  notes: string[];
}

/** Copies each public key by name, so that nothing which a planner adds reaches a result. */
export function reportFolderChange(plan: ApplyPlan): FolderChange {
  const { dir, name, endpoint, issued, retired, requests, rollout, notes } = plan;
  const files = plan.files.map(({ path, action, reason }) => ({ path, action, reason }));
  return { dir, name, endpoint, files, issued, retired, requests, rollout, notes };
}
