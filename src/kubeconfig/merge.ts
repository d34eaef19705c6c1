import { dirname, isAbsolute, resolve } from 'node:path';
import { isDeepStrictEqual } from 'node:util';
import { isRecord } from '../support/collections.ts';
import { PkiError } from '../support/errors.ts';
import { memoized } from '../support/memoized.ts';
import { listItemTexts } from '../yaml/copied-items.ts';
import { decodeYaml } from '../yaml/encoding.ts';
import type { KubeconfigEditor } from './editor.ts';
import { CONTEXT_REFERENCES } from './edits.ts';
import { locateEntry } from './entry-values.ts';
import {
  type KubeconfigEntry,
  entriesIn,
  ENTRY_KINDS,
  type EntryKind,
  type KubeconfigFile,
} from './load.ts';
import { NameTable } from './merge-names.ts';
import { type Fields, mapPaths, entryContentKey, pathForKubeconfig } from './references.ts';

type NameTables = Record<EntryKind, NameTable>;

const STRUCTURAL_KEYS = ['apiVersion', 'kind', 'clusters', 'users', 'contexts', 'current-context'];

/**
 * Adds the entries of `sources`. Equal entries become one. An entry whose name is taken gets a
 * number, and references to it are updated. Existing entries never change, so a second merge adds
 * nothing.
 */
export function mergeFiles(editor: KubeconfigEditor, sources: KubeconfigFile[]): void {
  const { view } = editor;
  const tables = {} as NameTables;
  for (const kind of ENTRY_KINDS) {
    const incoming = sources.flatMap((file) => entriesIn(file, kind));
    const names = (tables[kind] = new NameTable(incoming.map(({ name }) => name)));
    for (const { name, value, file } of view.entries[kind].values()) {
      names.add(name, mergeContentKey(tables, kind, value, file));
    }
    for (const entry of incoming) {
      const value =
        kind === 'context'
          ? translateReferences(editor, entry, tables)
          : rebasePaths(editor, entry);
      const { name, isNew } = names.assignName(
        entry,
        mergeContentKey(tables, kind, value, view.defaultFile),
      );
      if (isNew) addEntry(editor, entry, name, value);
      const from = name === entry.name ? undefined : entry.name;
      editor.changes.push({ kind, name, action: isNew ? 'added' : 'unchanged', from });
    }
  }

  const current = sources
    .map((file) => tables.context.translate(file, file.data['current-context']))
    .find(Boolean);
  if (current && !view.currentContext) editor.select(current);
  mergeOtherKeys(editor, sources);
}

/** Contexts are compared by the content of their cluster and user, not by those entries' names. */
function mergeContentKey(
  tables: NameTables,
  kind: EntryKind,
  value: Fields,
  file: KubeconfigFile,
): string {
  if (kind !== 'context') return entryContentKey(kind, value, file.path);
  const [cluster, user] = CONTEXT_REFERENCES.map(
    (field) => tables[field].contentId(value[field]) ?? value[field],
  );
  return entryContentKey(kind, { ...value, cluster, user }, file.path);
}

function addEntry(
  editor: KubeconfigEditor,
  entry: KubeconfigEntry,
  name: string,
  value: Fields,
): void {
  const { kind, file, index } = entry;
  // Use the entry as it was written, because validation reorders its fields.
  const written = (file.source.value as Record<string, Fields[]>)[`${kind}s`]![index]!;
  const item = { ...written, name, [kind]: { ...(written[kind] as Fields), ...value } };
  editor.add(kind, item, itemTexts(file).get(`${kind}s`)?.[index]);
}

const itemTexts = memoized(({ bytes, source }: KubeconfigFile) =>
  listItemTexts(decodeYaml(bytes!, source.file), 'kubernetes'),
);

/** Rewrites an entry's relative paths so that they name the same files from the target. */
function rebasePaths(editor: KubeconfigEditor, { kind, value, file }: KubeconfigEntry): Fields {
  return mapPaths(kind, value, (path) =>
    isAbsolute(path)
      ? path
      : pathForKubeconfig(editor.view.defaultFile.path, resolve(dirname(file.path), path)),
  );
}

/** A context, with the names that its cluster and user have in the target. */
function translateReferences(
  editor: KubeconfigEditor,
  context: KubeconfigEntry,
  tables: NameTables,
): Fields {
  const { cluster: clusters, user: users } = editor.view.entries;
  const value: Fields = { ...context.value };
  const [cluster, user] = CONTEXT_REFERENCES.map((kind) => {
    const name = tables[kind].translate(context.file, value[kind]);
    if (name) value[kind] = name;
    return name;
  });
  const targetUser = user === undefined && users.get(value.user as string);
  if (targetUser && cluster !== undefined && !clusters.has(cluster)) {
    const cause = `would send the credential of your user "${targetUser.name}" to its own server`;
    throw new PkiError(
      'INVALID_KUBECONFIG',
      `${locateEntry(context)}: the context "${context.name}" ${cause}`,
      {
        hint: 'the file does not define that user; add it there, or take it out of the context',
      },
    );
  }
  return value;
}

/** Merges keys such as `preferences` and `extensions`. The target's own values take precedence. */
function mergeOtherKeys(editor: KubeconfigEditor, sources: KubeconfigFile[]): void {
  const target = editor.view.defaultFile;
  const isSet = (value: unknown): boolean =>
    isRecord(value) || Array.isArray(value)
      ? Object.keys(value).length > 0
      : value !== null && value !== undefined;
  const present = new Map<string, unknown>(Object.entries(target.data));
  for (const { data, source } of sources) {
    for (const [key, value] of Object.entries(data)) {
      if (STRUCTURAL_KEYS.includes(key) || !isSet(value)) continue;
      if (!isSet(present.get(key))) {
        present.set(key, value);
        editor.edit(target, { path: [key], value });
      } else if (!isDeepStrictEqual(present.get(key), value)) {
        editor.warnings.push(
          `${source.locate([key])}: left out "${key}", as the target has its own`,
        );
      }
    }
  }
}
