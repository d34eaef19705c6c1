import type { InventoryFile, RunningComponent } from '../inventory/model.ts';
import type { DoctorContext } from './context.ts';

/**
 * An `error` stops a component or allows unauthorized access. A `warning` may do so, now or later.
 */
export type Severity = 'error' | 'warning' | 'note';

/** A line for a shell, and what is left to do once it has run. */
export interface FixCommand {
  run: string;
  next?: string;
  /** The components that read the changed file only when they start. */
  restart?: RunningComponent[];
}

/** A command to run, or a description of an edit that must be made by hand. */
export type Fix = FixCommand | string;

export interface Fault {
  severity: Severity;
  /** The file at fault, or a path where the inventory has no file. */
  at: InventoryFile | string;
  message: string;
  fix: Fix;
  /** Tells apart the faults that one rule can find in one file. */
  kind?: string;
  /** Other files that fail for this cause, and so need no finding of their own. */
  affects?: InventoryFile[];
}

export interface Rule {
  /** This must not change, because users filter on it. */
  id: string;
  /** Why it matters, in a sentence. */
  reason: string;
  /** Skips files in which an earlier rule found an error, since the cause is probably the same. */
  skipsFilesWithErrors?: boolean;
  check(context: DoctorContext): Iterable<Fault>;
}

export interface Finding {
  rule: string;
  severity: Severity;
  path: string;
  message: string;
  fix: string;
  /** Whether `fix` is a line for a shell, and not words. */
  runnable: boolean;
  /** What is left to do after the command, such as a restart. */
  next?: string;
  /** The commands for those restarts, where it is known how the node runs the component. */
  restarts?: { node: string; command: string }[];
  node?: string;
  /** A grouping key, which is equal for the same fault on several nodes. */
  group: string;
}
