import { dirname, isAbsolute, relative, resolve, sep } from 'node:path';
import { isRecord } from '../support/collections.ts';
import type { KeyPath } from '../yaml/source.ts';
import type { EntryKind } from './load.ts';
import type { PemItem } from './read.ts';

export type Fields = Record<string, unknown>;

export const PEM_ITEMS: Record<EntryKind, PemItem[]> = {
  cluster: ['certificate-authority'],
  user: ['client-certificate', 'client-key'],
  context: [],
};

/**
 * The file paths in an entry, each with the field that holds it. They are relative to the entry's
 * file.
 */
function pathsIn(kind: EntryKind, entry: Fields): { at: KeyPath; path: string }[] {
  const fields = kind === 'user' ? [...PEM_ITEMS.user, 'tokenFile'] : PEM_ITEMS[kind];
  const found = fields.map((field) => ({ at: [field], path: entry[field] as string }));
  const command = kind === 'user' && isRecord(entry.exec) ? entry.exec.command : undefined;
  // A command with no separator is looked up on PATH.
  if (typeof command === 'string' && command.includes(sep)) {
    found.push({ at: ['exec', 'command'], path: command });
  }
  return found.filter(({ path }) => path);
}

/** A copy of an entry with `convert` applied to each of its paths. */
export function mapPaths(
  kind: EntryKind,
  entry: Fields,
  convert: (path: string) => string,
): Fields {
  const copy = { ...entry };
  for (const { at, path } of pathsIn(kind, entry)) {
    const converted = convert(path);
    if (at.length === 1) copy[at[0]!] = converted;
    else {
      const command = converted.includes(sep) ? converted : `.${sep}${converted}`;
      copy.exec = { ...(entry.exec as Fields), command };
    }
  }
  return copy;
}

/**
 * The path to write in `kubeconfig`. As in kubectl, it is relative only for a file under the same
 * folder.
 */
export function pathForKubeconfig(kubeconfig: string, path: string): string {
  const relativePath = relative(dirname(kubeconfig), resolve(path));
  return relativePath.split(sep)[0] === '..' || isAbsolute(relativePath)
    ? resolve(path)
    : relativePath;
}

/**
 * A comparison key: equivalent entries have the same one, whatever their files and their
 * formatting.
 */
export function entryContentKey(kind: EntryKind, entry: Fields, file: string): string {
  const absolute = mapPaths(kind, entry, (path) => resolve(dirname(file), path));
  const { exec } = absolute;
  // kubectl fills in these defaults when it rewrites a file.
  if (isRecord(exec)) {
    const defaultMode = `${exec.apiVersion}`.endsWith('/v1') ? undefined : 'IfAvailable';
    absolute.exec = withoutEmpty({ ...exec, interactiveMode: exec.interactiveMode || defaultMode });
  }
  return JSON.stringify(withoutEmpty(absolute), (_, value: unknown) =>
    isRecord(value)
      ? Object.fromEntries(Object.entries(value).sort(([a], [b]) => (a < b ? -1 : 1)))
      : value,
  );
}

function withoutEmpty(fields: Fields): Fields {
  const isSet = (value: unknown): boolean => (Array.isArray(value) ? value.length > 0 : !!value);
  return Object.fromEntries(Object.entries(fields).filter(([, value]) => isSet(value)));
}
