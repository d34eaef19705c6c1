import { dirname, resolve } from 'node:path';
import { at, PkiError } from '../support/errors.ts';
import { readText } from '../support/files.ts';
import type { KubeconfigEntry } from './load.ts';
import { loadItem, type PemItem } from './read.ts';

/** A certificate or key of an entry, embedded or from its file. */
export function readPemItem(entry: KubeconfigEntry, item: PemItem): Buffer | undefined {
  const place = (): string => `${locateEntry(entry)}: ${entry.kind} "${entry.name}"`;
  return at(place, () => {
    if (entry.value[item] && entry.value[`${item}-data`]) {
      throw new PkiError('INVALID_KUBECONFIG', `has both ${item} and ${item}-data`, {
        hint: 'kubectl refuses that too; delete one of the two',
      });
    }
    return loadItem(entry.value, item, entry.file.path);
  });
}

/** A user's bearer token. As in kubectl, `tokenFile` takes precedence over `token`. */
export function readUserToken({ value, file }: KubeconfigEntry<'user'>): string | undefined {
  if (!value.tokenFile) return value.token || undefined;
  return readText(resolve(dirname(file.path), value.tokenFile)).trim();
}

export function locateEntry({ file, kind, index }: KubeconfigEntry): string {
  return file.source.locate([`${kind}s`, index]);
}
