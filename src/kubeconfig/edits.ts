import { PkiError } from '../support/errors.ts';
import { abridge } from '../support/text.ts';
import { option, suggest } from '../support/wording.ts';
import { checkEntryName, checkNamespace, checkServer, type KubeconfigEditor } from './editor.ts';
import { readPemItem, locateEntry } from './entry-values.ts';
import {
  type KubeconfigEntry,
  entriesIn,
  type EntryKind,
  type KubeconfigView,
  requireEntry,
  resolveContext,
} from './load.ts';
import { PEM_ITEMS } from './references.ts';
import { embed } from './write.ts';

/** The fields of a context that name another entry. */
export const CONTEXT_REFERENCES = ['cluster', 'user'] as const;

export function useContext(editor: KubeconfigEditor, name: string): void {
  editor.select(requireEntry(editor.view, 'context', name).name);
}

export interface ContextSettings {
  /** By default, the current one. */
  context?: string;
  namespace?: string;
  /** Belongs to the context's cluster, and so to every context that shares it. */
  server?: string;
}

export function setContext(editor: KubeconfigEditor, settings: ContextSettings): void {
  const { namespace, server } = settings;
  if (namespace === undefined && server === undefined) {
    throw new PkiError('USAGE', 'nothing to set', {
      hint: `give ${option('namespace')} or ${option('server')}`,
    });
  }
  const { view } = editor;
  const { context } = resolveContext(view, settings.context);
  if (namespace !== undefined) setField(editor, context, 'namespace', checkNamespace(namespace));
  if (server === undefined) return;
  const cluster = requireEntry(view, 'cluster', context.value.cluster ?? '');
  if (setField(editor, cluster, 'server', checkServer(server))) {
    warnIfShared(editor, cluster, context.name);
  }
}

/** Returns whether that changed anything. */
function setField(
  editor: KubeconfigEditor,
  entry: KubeconfigEntry,
  field: string,
  value: string,
): boolean {
  const changed = entry.value[field] !== value;
  if (changed) editor.setField(entry, field, value);
  const action = changed ? 'changed' : 'unchanged';
  editor.changes.push({ kind: entry.kind, name: entry.name, action, detail: `${field}: ${value}` });
  return changed;
}

export function warnIfShared(
  editor: KubeconfigEditor,
  entry: KubeconfigEntry,
  context: string,
): void {
  const others = [...editor.view.entries.context.values()]
    .filter(({ name, value }) => name !== context && value[entry.kind] === entry.name)
    .map(({ name }) => name);
  if (others.length === 0) return;
  editor.warnings.push(`the ${entry.kind} "${entry.name}" is also used by: ${abridge(others)}`);
}

/** Renames in every file, so that a hidden entry stays hidden and each file still works alone. */
export function renameEntry(
  editor: KubeconfigEditor,
  kind: EntryKind,
  from: string,
  to: string,
): void {
  const { view } = editor;
  requireEntry(view, kind, from);
  if (checkEntryName(kind, to) === from)
    return void editor.changes.push({ kind, name: to, action: 'unchanged' });
  const taken = view.entries[kind].get(to);
  if (taken)
    throw new PkiError(
      'ALREADY_EXISTS',
      `${locateEntry(taken)}: there is already a ${kind} "${to}"`,
    );

  for (const entry of everyEntry(view, kind)) if (entry.name === from) editor.setName(entry, to);
  if (kind === 'context') replaceCurrentContext(editor, (name) => name === from, to);
  else {
    const referring = everyEntry(view, 'context').filter(({ value }) => value[kind] === from);
    for (const context of referring) editor.setField(context, kind, to);
  }
  editor.changes.push({ kind, name: to, action: 'renamed', from });
}

/** Removes contexts, and those of their clusters and users to which no context refers any more. */
export function removeContexts(editor: KubeconfigEditor, names: string[]): void {
  const { view } = editor;
  const toRemove = new Map(names.map((name) => [name, requireEntry(view, 'context', name)]));
  const remaining = everyEntry(view, 'context').filter(
    ({ name, file }) => toRemove.get(name)?.file !== file,
  );
  const removed: KubeconfigEntry[] = [...toRemove.values()];
  for (const kind of CONTEXT_REFERENCES) {
    const used = new Set(remaining.map(({ value }) => value[kind]));
    const freed = new Set([...toRemove.values()].map(({ value }) => value[kind]));
    const entries: KubeconfigEntry[] = [...view.entries[kind].values()];
    removed.push(...entries.filter(({ name }) => freed.has(name) && !used.has(name)));
  }
  for (const entry of removed) {
    editor.remove(entry);
    editor.changes.push({ kind: entry.kind, name: entry.name, action: 'removed' });
  }

  for (const hidden of remaining.filter(({ name }) => toRemove.has(name))) {
    editor.warnings.push(
      `${locateEntry(hidden)} has another context "${hidden.name}", which now counts`,
    );
  }
  // Clear current-context, or it could select a hidden context of the same name for another
  // cluster.
  replaceCurrentContext(editor, (name) => toRemove.has(name), '');
  if (view.currentContext === undefined || !toRemove.has(view.currentContext)) return;
  const next = view.files
    .map(({ data }) => data['current-context'])
    .find((name) => name && !toRemove.has(name));
  editor.warnings.push(
    next
      ? `the current context is now "${next}", as a later file says`
      : `no context is current now; choose one with: ${suggest('kubeconfig use', 'NAME')}`,
  );
}

/** Embeds the certificates and keys of some contexts, or of all entries. */
export function flattenEntries(editor: KubeconfigEditor, contexts: string[]): void {
  const { view } = editor;
  const chosen = contexts.map((name) => resolveContext(view, name));
  const entries = CONTEXT_REFERENCES.flatMap((kind): (KubeconfigEntry | undefined)[] =>
    contexts.length > 0
      ? chosen.map((resolved) => resolved[kind])
      : [...view.entries[kind].values()],
  );
  for (const entry of new Set(entries)) {
    if (!entry) continue;
    const { kind, name, value } = entry;
    const items = PEM_ITEMS[kind].filter((item) => value[item]);
    for (const item of items)
      editor.setField(entry, item, embed(readPemItem(entry, item)!), `${item}-data`);
    if (items.length > 0) {
      editor.changes.push({
        kind,
        name,
        action: 'changed',
        detail: `embedded ${items.join(', ')}`,
      });
    }
    if (kind === 'user' && value.tokenFile) {
      editor.warnings.push(`the user "${name}" still reads its tokenFile, which may be rotated`);
    }
  }
}

function everyEntry<K extends EntryKind>({ files }: KubeconfigView, kind: K): KubeconfigEntry<K>[] {
  return files.flatMap((file) => entriesIn(file, kind));
}

function replaceCurrentContext(
  editor: KubeconfigEditor,
  shouldReplace: (name: string) => boolean,
  value: string,
): void {
  for (const file of editor.view.files) {
    const name = file.data['current-context'];
    if (name && shouldReplace(name)) editor.edit(file, { path: ['current-context'], value });
  }
}
