import { join } from 'node:path';
import type { Rollout } from '../../rollout/model.ts';
import type { FileChange } from '../../store/changes.ts';
import { stateDamagedError } from '../../store/layout.ts';
import { isRecord } from '../../support/collections.ts';
import { readIfPresent } from '../../support/files.ts';
import type { RotationKind, StageReached } from './state.ts';

/** The roll-out of the last stage that a rotation took. It outlives the rotation. */
export interface SavedRollout {
  kind: RotationKind;
  stage: StageReached;
  /** When the stage was taken, in ISO 8601. */
  since: string;
  /** The folder that relative paths in its steps start from. */
  workingDir: string;
  rollout: Rollout;
  /** The command to run once all is rolled out. */
  next: string | undefined;
}

const savedPath = (stateDir: string, kind: RotationKind): string =>
  join(stateDir, `rollout-${kind}.json`);

export function savedRolloutChange(stateDir: string, saved: SavedRollout): FileChange {
  return { path: savedPath(stateDir, saved.kind), content: `${JSON.stringify(saved)}\n` };
}

export function readSavedRollout(stateDir: string, kind: RotationKind): SavedRollout | undefined {
  const path = savedPath(stateDir, kind);
  // It grows with the cluster, and must never be too large to read back.
  const bytes = readIfPresent(path, Infinity);
  if (!bytes) return undefined;
  let value: unknown;
  try {
    value = JSON.parse(bytes.toString());
  } catch {
    throw stateDamagedError(path, 'not valid JSON');
  }
  if (isRecord(value) && Array.isArray(value.rollout) && value.rollout.every(isPhase))
    return value as unknown as SavedRollout;
  throw stateDamagedError(path, 'not a roll-out');
}

const isPhase = (phase: unknown): boolean =>
  isRecord(phase) &&
  Array.isArray(phase.nodes) &&
  Array.isArray(phase.steps) &&
  phase.steps.every((step) => isRecord(step) && typeof step.text === 'string');
