import { isDeepStrictEqual } from 'node:util';
import { PkiError } from '../support/errors.ts';
import { option } from '../support/wording.ts';
import { checkNamespace, type KubeconfigEditor } from './editor.ts';
import { warnIfShared } from './edits.ts';
import { locateEntry } from './entry-values.ts';
import { ENTRY_KINDS, type EntryKind, requireEntry } from './load.ts';
import type { NewContext, NewEntries } from './new-entries.ts';
import { type Fields, mapPaths, entryContentKey, pathForKubeconfig } from './references.ts';

export function createContext(
  editor: KubeconfigEditor,
  spec: NewContext,
  entries: NewEntries,
): void {
  const { names, cluster, user } = entries;
  const namespace = spec.namespace === undefined ? undefined : checkNamespace(spec.namespace);
  const wanted = {
    cluster,
    user,
    context: { cluster: names.cluster, user: names.user, namespace },
  };
  for (const kind of ENTRY_KINDS) {
    const fields = wanted[kind];
    if (fields) putEntry(editor, kind, names, fields, spec.overwrite);
    else requireEntry(editor.view, kind, names[kind]);
  }
  if (spec.use || !editor.view.currentContext) editor.select(names.context);
}

/** The fields that say where a cluster is and who a user is. Replacing an entry keeps the rest. */
const REPLACED_FIELDS =
  /^(server|tls-server-name|insecure-skip-tls-verify|certificate-authority|client-|token|username|password|auth-provider|exec|as$|as-)/;

function putEntry(
  editor: KubeconfigEditor,
  kind: EntryKind,
  names: NewEntries['names'],
  absolute: Fields,
  overwrite: boolean | undefined,
): void {
  const name = names[kind];
  const old = editor.view.entries[kind].get(name);
  const { path } = old?.file ?? editor.view.defaultFile;
  const fields = JSON.parse(
    JSON.stringify(mapPaths(kind, absolute, (file) => pathForKubeconfig(path, file))),
  ) as Fields;
  if (!old) {
    editor.add(kind, { name, [kind]: fields });
    return void editor.changes.push({ kind, name, action: 'added' });
  }

  const kept = Object.entries(old.value).filter(([field]) => !REPLACED_FIELDS.test(field));
  const value: Fields = { ...Object.fromEntries(kept), ...fields };
  if (entryContentKey(kind, value, path) === entryContentKey(kind, old.value, path)) {
    return void editor.changes.push({ kind, name, action: 'unchanged' });
  }
  if (!overwrite) {
    const naming = kind === 'context' ? 'give another NAME' : `name this one with ${option(kind)}`;
    throw new PkiError(
      'ALREADY_EXISTS',
      `${locateEntry(old)}: there is a different ${kind} "${name}"`,
      {
        hint: `${naming}, or replace it with ${option('overwrite')}`,
      },
    );
  }
  for (const field of Object.keys({ ...old.value, ...value })) {
    if (!isDeepStrictEqual(old.value[field], value[field]))
      editor.setField(old, field, value[field]);
  }
  editor.changes.push({ kind, name, action: 'changed' });
  if (kind !== 'context') warnIfShared(editor, old, names.context);
}
