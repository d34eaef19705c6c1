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

/** The paths in an entry, which count from its own file, and where each one stands. */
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

/** How `kubeconfig` should name a file: as kubectl does, relatively if it lies beneath it. */
export function referenceFrom(kubeconfig: string, path: string): string {
  const short = relative(dirname(kubeconfig), resolve(path));
  return short.split(sep)[0] === '..' || isAbsolute(short) ? resolve(path) : short;
}

/** Equal for two entries that mean the same, whichever files hold them and however they are laid out. */
export function meaningOf(kind: EntryKind, entry: Fields, file: string): string {
  const absolute = mapPaths(kind, entry, (path) => resolve(dirname(file), path));
  const { exec } = absolute;
  // kubectl fills in these defaults when it rewrites a file.
  if (isRecord(exec)) {
    const usual = `${exec.apiVersion}`.endsWith('/v1') ? undefined : 'IfAvailable';
    absolute.exec = withoutEmpty({ ...exec, interactiveMode: exec.interactiveMode || usual });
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
