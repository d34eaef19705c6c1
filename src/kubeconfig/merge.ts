import { dirname, isAbsolute, resolve } from 'node:path';
import { isDeepStrictEqual } from 'node:util';
import { isRecord } from '../support/collections.ts';
import { PkiError } from '../support/errors.ts';
import { copyOfItem } from './edit-document.ts';
import type { KubeconfigEditor } from './editor.ts';
import { placeOf } from './edits.ts';
import {
  type Defined,
  entriesIn,
  ENTRY_KINDS,
  type EntryKind,
  type KubeconfigFile,
} from './load.ts';
import { type Fields, mapPaths, meaningOf, referenceFrom } from './references.ts';

/** What each name of a source is called in the target. */
type Renames = Map<string, string>;

const STRUCTURE = ['apiVersion', 'kind', 'clusters', 'users', 'contexts', 'current-context'];

/**
 * Adds the entries of `sources`. Equal entries fold; one whose name is taken by another gets a
 * number, and its references follow. Nothing in the target changes, so a second merge adds nothing.
 */
export function mergeFiles(editor: KubeconfigEditor, sources: KubeconfigFile[]): void {
  const renames = {} as Record<EntryKind, Map<KubeconfigFile, Renames>>;
  const anywhere = {} as Record<EntryKind, Renames>;
  // A name that a file uses but does not define is another source's, as under kubectl.
  const translate = (kind: EntryKind, file: KubeconfigFile, name: string): string | undefined =>
    renames[kind].get(file)!.get(name) ?? anywhere[kind].get(name);

  for (const kind of ENTRY_KINDS) {
    const incoming = sources.flatMap((file) => entriesIn(file, kind));
    const names = new NameTable([...editor.view.entries[kind].values()], incoming);
    renames[kind] = new Map(sources.map((file) => [file, new Map()]));
    anywhere[kind] = new Map();
    for (const entry of incoming) {
      const value =
        kind === 'context' ? relinked(editor, entry, translate) : rebased(editor, entry);
      const name = addEntry(editor, names, entry, value);
      renames[kind].get(entry.file)!.set(entry.name, name);
      if (!anywhere[kind].has(entry.name)) anywhere[kind].set(entry.name, name);
    }
  }

  const current = sources
    .map((file) => translate('context', file, file.data['current-context'] ?? ''))
    .find(Boolean);
  if (current && !editor.view.currentContext) editor.select(current);
  mergeOtherKeys(editor, sources);
}

/** The names of one kind in the target, and what each means. */
class NameTable {
  readonly #meanings = new Map<string, string>();
  readonly #names = new Map<string, string>();
  readonly #lastNumber = new Map<string, number>();
  readonly #reserved: Set<string>;

  constructor(present: Defined[], incoming: Defined[]) {
    for (const { kind, name, value, file } of present)
      this.#add(name, meaningOf(kind, value, file.path));
    this.#reserved = new Set(incoming.map(({ name }) => name));
  }

  place(wanted: string, meaning: string): { name: string; isNew: boolean } {
    const taken = this.#meanings.get(wanted);
    const twin = taken === meaning ? wanted : taken && this.#names.get(meaning);
    if (twin !== undefined) return { name: twin, isNew: false };
    const name = taken === undefined ? wanted : this.#numbered(wanted);
    this.#add(name, meaning);
    return { name, isNew: true };
  }

  #numbered(base: string): string {
    for (let number = (this.#lastNumber.get(base) ?? 1) + 1; ; number++) {
      const name = `${base}-${number}`;
      if (this.#meanings.has(name) || this.#reserved.has(name)) continue;
      this.#lastNumber.set(base, number);
      return name;
    }
  }

  #add(name: string, meaning: string): void {
    this.#meanings.set(name, meaning);
    if (!this.#names.has(meaning)) this.#names.set(meaning, name);
  }
}

/** Returns the entry's name in the target. */
function addEntry(
  editor: KubeconfigEditor,
  names: NameTable,
  entry: Defined,
  value: Fields,
): string {
  const { kind, file, index } = entry;
  const { name, isNew } = names.place(
    entry.name,
    meaningOf(kind, value, editor.view.defaultFile.path),
  );
  const from = name === entry.name ? undefined : entry.name;
  editor.changes.push({ kind, name, action: isNew ? 'added' : 'unchanged', from });
  if (!isNew) return name;
  // As written: validation puts known fields first.
  const written = (file.source.value as Record<string, Fields[]>)[`${kind}s`]![index]!;
  const item = { ...written, name, [kind]: { ...(written[kind] as Fields), ...value } };
  editor.add(kind, item, copyOfItem(file, `${kind}s`, index, item));
  return name;
}

/** With relative paths that reach the same files from the target. */
function rebased(editor: KubeconfigEditor, { kind, value, file }: Defined): Fields {
  return mapPaths(kind, value, (path) =>
    isAbsolute(path)
      ? path
      : referenceFrom(editor.view.defaultFile.path, resolve(dirname(file.path), path)),
  );
}

/** A context, with the names that its cluster and user have in the target. */
function relinked(
  editor: KubeconfigEditor,
  context: Defined,
  translate: (kind: EntryKind, file: KubeconfigFile, name: string) => string | undefined,
): Fields {
  const { cluster: clusters, user: users } = editor.view.entries;
  const value: Fields = { ...context.value };
  const [cluster, user] = (['cluster', 'user'] as const).map((kind) => {
    const name = translate(kind, context.file, (value[kind] as string | null) ?? '');
    if (name !== undefined && name !== (value[kind] ?? '')) value[kind] = name;
    return name;
  });
  const borrowed = user === undefined && users.get(value.user as string);
  if (borrowed && cluster !== undefined && !clusters.has(cluster)) {
    const cause = `would send the credential of your user "${borrowed.name}" to its own server`;
    throw new PkiError(
      'INVALID_KUBECONFIG',
      `${placeOf(context)}: the context "${context.name}" ${cause}`,
      {
        hint: 'the file does not define that user; add it there, or take it out of the context',
      },
    );
  }
  return value;
}

/** Such as `preferences` and `extensions`, in which the target has the last word. */
function mergeOtherKeys(editor: KubeconfigEditor, sources: KubeconfigFile[]): void {
  const target = editor.view.defaultFile;
  const isSet = (value: unknown): boolean =>
    isRecord(value) || Array.isArray(value)
      ? Object.keys(value).length > 0
      : value !== null && value !== undefined;
  const present = new Map<string, unknown>(Object.entries(target.data));
  for (const { data, source } of sources) {
    for (const [key, value] of Object.entries(data)) {
      if (STRUCTURE.includes(key) || !isSet(value)) continue;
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
