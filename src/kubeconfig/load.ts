import { homedir } from 'node:os';
import { delimiter, join, resolve } from 'node:path';
import { unique } from '../support/collections.ts';
import { PkiError } from '../support/errors.ts';
import { readBytes, readIfPresent, STANDARD_INPUT } from '../support/files.ts';
import { didYouMean } from '../support/did-you-mean.ts';
import { option } from '../support/wording.ts';
import { invalidValueError } from '../yaml/validate.ts';
import {
  type ClusterEntry,
  type ContextEntry,
  type Kubeconfig,
  looksLikeKubeconfig,
  parseKubeconfig,
  type UserEntry,
} from './read.ts';

export interface KubeconfigChoice {
  /** The one file to use. By default, those in `$KUBECONFIG`, else `~/.kube/config`. */
  kubeconfig?: string;
}

export interface KubeconfigFile extends Kubeconfig {
  /** An absolute path with symlinks unresolved, because paths in the file are relative to it. */
  path: string;
  /** `undefined` if the file does not exist. */
  bytes: Buffer | undefined;
}

interface Entries {
  cluster: ClusterEntry;
  user: UserEntry;
  context: ContextEntry;
}
export const ENTRY_KINDS = ['cluster', 'user', 'context'] as const;
export type EntryKind = (typeof ENTRY_KINDS)[number];

/** An entry, and where it is written. */
export interface KubeconfigEntry<K extends EntryKind = EntryKind> {
  kind: K;
  name: string;
  value: Entries[K];
  file: KubeconfigFile;
  index: number;
}

/** Several files as kubectl sees them: the first to define a name gives the whole entry. */
export interface KubeconfigView {
  files: KubeconfigFile[];
  /** Where new entries go: the first file that exists, else the last. */
  defaultFile: KubeconfigFile;
  entries: { [K in EntryKind]: Map<string, KubeconfigEntry<K>> };
  currentContext: string | undefined;
}

/** The files that kubectl would read, in its order. */
export function kubeconfigPaths({ kubeconfig }: KubeconfigChoice = {}): string[] {
  if (kubeconfig !== undefined) return [kubeconfig];
  const listed = (process.env.KUBECONFIG ?? '').split(delimiter).filter(Boolean);
  if (listed.length === 0) return [join(homedir(), '.kube', 'config')];
  return unique(listed.map((path) => resolve(path)));
}

/** Reads what kubectl would. Files that are missing are skipped, but one must exist. */
export function loadKubeconfigs(
  choice: KubeconfigChoice = {},
  { mayBeAbsent = false }: { mayBeAbsent?: boolean } = {},
): KubeconfigView {
  const paths = kubeconfigPaths(choice);
  const files = paths.map((path) => loadKubeconfigFile(path, { mayBeAbsent: true }));
  if (!mayBeAbsent && !files.some(({ bytes }) => bytes)) {
    throw new PkiError('FILE_NOT_FOUND', `${paths.join(', ')}: no such file`, {
      hint: choice.kubeconfig
        ? undefined
        : `name a kubeconfig with ${option('kubeconfig')} or $KUBECONFIG`,
    });
  }
  return createKubeconfigView(files);
}

export function loadKubeconfigFile(
  path: string,
  { mayBeAbsent = false }: { mayBeAbsent?: boolean } = {},
): KubeconfigFile {
  const bytes = mayBeAbsent && path !== STANDARD_INPUT ? readIfPresent(path) : readBytes(path);
  const kubeconfig = parseKubeconfig(bytes ?? '', path);
  const { value } = kubeconfig.source;
  // kubectl accepts any mapping, but we must not edit another program's file by mistake.
  const known = ['apiVersion', 'kind', 'users', 'current-context', 'preferences', 'extensions'];
  const unknownKey = Object.keys(value ?? {}).find((key) => !known.includes(key));
  if (unknownKey !== undefined && !looksLikeKubeconfig(value)) {
    throw new PkiError('INVALID_KUBECONFIG', `${path}: not a kubeconfig: it has no "kind: Config"`);
  }
  return { ...kubeconfig, path: resolve(path), bytes };
}

export function createKubeconfigView(files: KubeconfigFile[]): KubeconfigView {
  const firstOfEach = <K extends EntryKind>(kind: K): Map<string, KubeconfigEntry<K>> => {
    const found = new Map<string, KubeconfigEntry<K>>();
    for (const entry of files.flatMap((file) => entriesIn(file, kind))) {
      if (!found.has(entry.name)) found.set(entry.name, entry);
    }
    return found;
  };
  return {
    files,
    defaultFile: files.find(({ bytes }) => bytes) ?? files.at(-1)!,
    entries: {
      cluster: firstOfEach('cluster'),
      user: firstOfEach('user'),
      context: firstOfEach('context'),
    },
    currentContext: files.map(({ data }) => data['current-context']).find(Boolean) ?? undefined,
  };
}

/** One file's entries of a kind, even those that an earlier file hides. */
export function entriesIn<K extends EntryKind>(
  file: KubeconfigFile,
  kind: K,
): KubeconfigEntry<K>[] {
  const names = new Set<string>();
  return file.data[`${kind}s` as const].map((item, index) => {
    const { name } = item;
    if (names.has(name)) {
      const cause = `a second ${kind} named "${name}", which kubectl refuses too`;
      throw invalidValueError(
        'INVALID_KUBECONFIG',
        file.source,
        [`${kind}s`, index, 'name'],
        cause,
      );
    }
    names.add(name);
    return { kind, name, value: item[kind] as Entries[K], file, index };
  });
}

export function requireEntry<K extends EntryKind>(
  view: KubeconfigView,
  kind: K,
  name: string,
): KubeconfigEntry<K> {
  const entries: Map<string, KubeconfigEntry<K>> = view.entries[kind];
  const entry = entries.get(name);
  if (entry) return entry;
  throw new PkiError('NOT_FOUND', `${fileNames(view)}: there is no ${kind} "${name}"`, {
    hint: didYouMean(name, [...entries.keys()]),
  });
}

export interface ResolvedContext {
  context: KubeconfigEntry<'context'>;
  cluster: KubeconfigEntry<'cluster'> | undefined;
  user: KubeconfigEntry<'user'> | undefined;
}

/** The named context, or else the current one, with its entries, from whichever files hold them. */
export function resolveContext(view: KubeconfigView, name?: string): ResolvedContext {
  const wanted = name ?? view.currentContext;
  if (wanted === undefined) {
    throw new PkiError('NOT_FOUND', `${fileNames(view)}: no context is current`, {
      hint: `name one; ${didYouMean('', [...view.entries.context.keys()])}`,
    });
  }
  const context = requireEntry(view, 'context', wanted);
  const cluster = view.entries.cluster.get(context.value.cluster ?? '');
  return { context, cluster, user: view.entries.user.get(context.value.user ?? '') };
}

function fileNames({ files }: KubeconfigView): string {
  return files.map(({ source }) => source.file).join(', ');
}
