import { dirname, join, relative, resolve } from 'node:path';
import { isWithin } from '../../inventory/scan/path-resolver.ts';
import type { FileChange } from '../../store/changes.ts';
import { isRecord, unique } from '../../support/collections.ts';
import { unlessDamaged } from '../../support/errors.ts';
import { readIfPresent } from '../../support/files.ts';
import type { RotatedKey, Rotation, RotationKind, RotationStage } from './state.ts';

// Each stage leaves a note in the state folder. The files alone tell the stage; the note adds what
// they cannot show, such as the date and the PATHs. It stores paths relative to that folder's parent.

/** What a note says of one key. */
export interface SavedKey extends RotatedKey {
  note: Rotation;
  /** The folder that holds the note's state folder. */
  folder: string;
  /** Whether the note is kept with this key, or where the user said. Anyone may have written another. */
  liesWithKey: boolean;
}

const STAGES: unknown[] = ['started', 'switched', 'reverted'] satisfies RotationStage[];

const notePath = (stateDir: string, kind: RotationKind): string =>
  join(stateDir, `rotation-${kind}.json`);

/** A state folder's notes, with absolute paths. A damaged note counts as none. */
export function readNotes(stateDir: string): Rotation[] {
  const absolute = (path: string): string => resolve(dirname(stateDir), path);
  return (['ca', 'sa'] as const).flatMap((kind) => {
    const note = parseNote(unlessDamaged(() => readIfPresent(notePath(stateDir, kind))));
    if (!note) return [];
    const keys = note.keys.map((key) => ({ ...key, stem: absolute(key.stem), otherStems: [] }));
    return { ...note, kind, keys, paths: note.paths.map(absolute) };
  });
}

function parseNote(bytes: Buffer | undefined): Rotation | undefined {
  try {
    const value: unknown = JSON.parse(String(bytes));
    return isNote(value) ? value : undefined;
  } catch {
    return undefined;
  }
}

const isText = (value: unknown): value is string => typeof value === 'string';
const isListOfText = (value: unknown): boolean => Array.isArray(value) && value.every(isText);

function isNote(value: unknown): value is Rotation {
  if (!isRecord(value) || !STAGES.includes(value.stage) || !Array.isArray(value.keys)) return false;
  const isKey = (key: unknown): boolean =>
    isRecord(key) && [key.from, key.to, key.stem].every(isText) && isListOfText(key.authorities);
  const isDated = isText(value.since) && !Number.isNaN(Date.parse(value.since));
  return isDated && isListOfText(value.paths) && value.keys.every(isKey);
}

/** What the notes in `stateDirs` say. The state folder that a change uses comes first. */
export function readSavedKeys(stateDirs: string[], chosen: string | undefined): SavedKey[] {
  return unique([...(chosen === undefined ? [] : [chosen]), ...stateDirs]).flatMap((stateDir) => {
    const folder = dirname(stateDir);
    const isNamedByUser = stateDir === chosen && !stateDirs.includes(stateDir);
    return readNotes(stateDir).flatMap((note) =>
      note.keys.map((key) => ({
        ...key,
        note,
        folder,
        liesWithKey: isNamedByUser || isWithin(key.stem, folder),
      })),
    );
  });
}

/** The file change that saves a rotation's note, or deletes it if `rotation` is undefined. */
export function noteChange(
  stateDir: string,
  kind: RotationKind,
  rotation: Rotation | undefined,
): FileChange {
  const path = notePath(stateDir, kind);
  if (!rotation) return { path, content: null };
  const stored = (absolute: string): string => relative(dirname(stateDir), absolute);
  const { stage, since, tokenKeyApart } = rotation;
  const keys = rotation.keys.map((key) => ({
    ...key,
    stem: stored(key.stem),
    otherStems: undefined,
    lostKeyFile: undefined,
  }));
  const note = { kind, stage, since, keys, paths: rotation.paths.map(stored), tokenKeyApart };
  return { path, content: `${JSON.stringify(note, null, 2)}\n` };
}
