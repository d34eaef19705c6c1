import { isRecord } from '../support/collections.ts';
import type { KeyPath } from './source.ts';

/** Stands for the end of a list, in the path of an edit that adds to it. */
export const END_OF_LIST = -1;

/** Sets the value at `path`, or with no value deletes it. Indexes are those of the file as read. */
export interface YamlEdit {
  /** The index of the document in its file. By default, the first that is not empty. */
  document?: number;
  path: KeyPath;
  value?: unknown;
  /** For the end of a list: puts each list of words in `value` on one line, as people write them. */
  compact?: boolean;
  /** For the end of a list: the text of the item that `value` was made from, with its comments. */
  copiedText?: string;
  /** Also renames the key, which keeps its place and its comments. */
  newKey?: string;
}

type PlainCollection = Record<string | number, unknown>;

/** What a document must mean after `edits`. Values that it shares by an alias change separately. */
export function applyToValue(value: unknown, edits: YamlEdit[]): unknown {
  const root: PlainCollection = { value };
  const copies = new Set<unknown>();
  const shortened = new Set<unknown[]>();
  for (const edit of edits) {
    const path = ['value', ...edit.path];
    let parent = root;
    path.slice(0, -1).forEach((step, depth) => {
      if (!copies.has(parent[step])) {
        copies.add((parent[step] = copyCollection(parent[step], path[depth + 1]!)));
      }
      parent = parent[step] as PlainCollection;
    });
    const key = path.at(-1)!;
    if (key === END_OF_LIST) parent[parent.length as number] = withoutUndefined(edit.value);
    else {
      delete parent[key];
      if (edit.value !== undefined) parent[edit.newKey ?? key] = withoutUndefined(edit.value);
      else if (Array.isArray(parent)) shortened.add(parent);
    }
  }
  // Deleted items are removed last, so that every edit's index refers to the list as it was read.
  for (const list of shortened) {
    const kept = Object.values(list);
    Object.assign(list, kept).length = kept.length;
  }
  return root.value;
}

/** Where there is no collection yet, makes the kind that `key` fits. */
function copyCollection(value: unknown, key: string | number): unknown {
  if (Array.isArray(value)) return [...value];
  if (isRecord(value)) return { ...value };
  return typeof key === 'number' ? [] : {};
}

function withoutUndefined(value: unknown): unknown {
  if (Array.isArray(value)) return value.map(withoutUndefined);
  if (!isRecord(value)) return value;
  const fields = Object.entries(value).filter(([, field]) => field !== undefined);
  return Object.fromEntries(fields.map(([key, field]) => [key, withoutUndefined(field)]));
}
