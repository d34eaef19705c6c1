import { readdirSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { isRecord } from '../support/collections.ts';
import { PkiError, errorReason } from '../support/errors.ts';
import { parseJson } from '../support/json.ts';
import { decodeYaml } from './encoding.ts';
import type { LocatedValue } from './validate.ts';
import { parseDocuments, documentFromValue } from './read.ts';
import type { KeyPath } from './source.ts';

/** One Kubernetes object of a manifest. */
export interface Manifest extends LocatedValue {
  value: Record<string, unknown>;
  kind: string;
  apiVersion: string;
  /** The file, and in a small YAML file the line. */
  place(): string;
}

/** Finding a line takes the slow parser. In a larger file, only an error is worth that wait. */
const MAX_BYTES_FOR_LINES = 256 * 1024;
const MANIFEST_FILE = /\.(ya?ml|jsonl?)$/i;

/** `path` itself or, for a folder, the YAML and JSON files below it that are not hidden. */
export function filesUnder(path: string): string[] {
  try {
    if (!statSync(path, { throwIfNoEntry: false })?.isDirectory()) return [path];
    return readdirSync(path, { withFileTypes: true })
      .filter((entry) => entry.isDirectory() || MANIFEST_FILE.test(entry.name))
      .map(({ name }) => name)
      .filter((name) => !name.startsWith('.'))
      .sort()
      .flatMap((name) => filesUnder(join(path, name)));
  } catch (cause) {
    if (cause instanceof PkiError) throw cause;
    throw new PkiError('FILE_UNREADABLE', `cannot read ${path}: ${errorReason(cause)}`, { cause });
  }
}

/** The objects of a YAML or JSON file, with Lists opened. */
export function readManifests(bytes: Buffer, file: string): Manifest[] {
  const text = decodeYaml(bytes, file);
  const json = parseJson(text);
  if (json)
    return objectsIn(
      documentFromValue(json, () => text, file),
      () => file,
    );
  return parseDocuments(text, file, 'kubernetes').flatMap((document) =>
    objectsIn(document, bytes.length > MAX_BYTES_FOR_LINES ? () => file : document.locate),
  );
}

function objectsIn(source: LocatedValue, locate: (path: KeyPath) => string): Manifest[] {
  const list = source.value;
  if (!isRecord(list)) return [];
  const objectAt = (value: Record<string, unknown>, path: KeyPath, kind: unknown): Manifest => ({
    value,
    kind: String(value.kind ?? kind),
    apiVersion: String(value.apiVersion ?? list.apiVersion ?? ''),
    place: () => locate(path),
    locate: (inner) => source.locate([...path, ...inner]),
  });
  if (!Array.isArray(list.items)) return [objectAt(list, [], '')];
  // The API's own lists, such as RoleList, name the kind only once.
  const itemKind = String(list.kind).replace(/List$/, '');
  return list.items.flatMap((item, index) =>
    isRecord(item) ? objectAt(item, ['items', index], itemKind) : [],
  );
}
