import { join } from 'node:path';
import type { AuthorityName } from '../../kubernetes/trust-domains.ts';
import type { FileChange } from '../../store/changes.ts';
import { stateDamagedError } from '../../store/layout.ts';
import type { CommandName } from '../../support/command-line.ts';
import { isRecord } from '../../support/collections.ts';
import { readIfPresent } from '../../support/files.ts';

export type RotationKind = 'ca' | 'sa';
export type RotationStep = 'start' | 'switch' | 'finish' | 'abort';

/**
 * Old and new are both trusted in each stage. The new one signs in `switched` alone; `reverted`
 * is half of an abort, with the old one signing again.
 */
export type RotationStage = 'started' | 'switched' | 'reverted';

/** One key that is being replaced. Paths are relative to the folder that holds the state. */
export interface RotatedKey {
  /** The CA's roles. It is empty for the service-account key. */
  authorities: AuthorityName[];
  /** The SHA-256 of each SubjectPublicKeyInfo, in hex. */
  from: string;
  to: string;
  /** The standby key, which does not sign, is stored at `STEM-next.*` or `STEM-previous.*`. */
  stem: string;
  /** The new one was supplied, not made by `start`, so `abort` keeps its files. */
  supplied?: boolean;
  /** The name of the CA's or TLS key file that signed tokens until now, and is left as it is. */
  shared?: string;
}

export interface Rotation {
  kind: RotationKind;
  stage: RotationStage;
  /** When it entered that stage, in ISO 8601. */
  since: string;
  keys: RotatedKey[];
  /** The nodes' folders that `start` covered, outside a cluster folder. */
  paths: string[];
  /** The files do not show the service-account key, and the user has said that it is none of them. */
  tokenKeyApart?: boolean;
}

const STAGES: unknown[] = ['started', 'switched', 'reverted'] satisfies RotationStage[];
const statePath = (stateDir: string, kind: RotationKind): string =>
  join(stateDir, `rotation-${kind}.json`);

/** The rotations under way: at most one of the CAs, and one of the service-account key. */
export function readRotations(stateDir: string): Rotation[] {
  return (['ca', 'sa'] as const).flatMap((kind) => {
    const path = statePath(stateDir, kind);
    const bytes = readIfPresent(path);
    if (!bytes) return [];
    let value: unknown;
    try {
      value = JSON.parse(bytes.toString());
    } catch {
      throw stateDamagedError(path, 'not valid JSON');
    }
    if (isRecord(value) && STAGES.includes(value.stage) && hasKeysAndPaths(value))
      return { ...value, kind } as Rotation;
    throw stateDamagedError(path, 'not the state of a rotation');
  });
}

const hasKeysAndPaths = ({ keys, paths }: Record<string, unknown>): boolean =>
  Array.isArray(paths) && Array.isArray(keys) && keys.length > 0 && keys.every(isRecord);

/** The file change that saves a rotation's state, or deletes it if `rotation` is undefined. */
export function rotationChange(
  stateDir: string,
  kind: RotationKind,
  rotation: Rotation | undefined,
): FileChange {
  const content = rotation ? `${JSON.stringify(rotation, null, 2)}\n` : null;
  return { path: statePath(stateDir, kind), content };
}

/** The command to run next, once the current stage is rolled out. */
export function nextStageCommand({ kind, stage }: Pick<Rotation, 'kind' | 'stage'>): CommandName {
  const nextStep = { started: 'switch', switched: 'finish', reverted: 'abort' } as const;
  return `rotate ${kind} ${nextStep[stage]}`;
}

/** The fingerprints of the key that signs in this stage, and of the one that is only trusted. */
export function signingAndStandbyKeys(
  { from, to }: RotatedKey,
  stage: RotationStage,
): SigningAndStandby<string> {
  return stage === 'switched' ? { signing: to, standby: from } : { signing: from, standby: to };
}

export interface SigningAndStandby<T> {
  signing: T;
  standby: T;
}

/** Whether a file is where a rotation keeps the CA or key that does not sign. */
export const isStandbyFile = (path: string): boolean =>
  /-(next|previous)(-chain)?\.(crt|key)$/.test(path);
