import { createContext } from '../../kubeconfig/create.ts';
import {
  type ContextSettings,
  flattenEntries,
  removeContexts,
  renameEntry,
  setContext,
  useContext,
} from '../../kubeconfig/edits.ts';
import { type EntryKind, loadKubeconfigFile } from '../../kubeconfig/load.ts';
import { mergeFiles } from '../../kubeconfig/merge.ts';
import type { NewContext } from '../../kubeconfig/new-entries.ts';
import { unique } from '../../support/collections.ts';
import {
  changeKubeconfig,
  type KubeconfigEditOptions,
  type KubeconfigEditReport,
} from '../../transaction/change-kubeconfig.ts';

// Each of these keeps the file's comments, order and unknown fields, and can be undone.

/**
 * Adds a context with its cluster and user, making the file if need be.
 *
 * @throws `ALREADY_EXISTS` if an entry of one of those names differs, unless `overwrite` is set.
 */
export async function createKubeconfig(
  options: KubeconfigEditOptions & NewContext,
): Promise<KubeconfigEditReport> {
  // This is loaded on demand, because no other edit reads certificates.
  const { readNewEntries } = await import('../../kubeconfig/new-entries.ts');
  const entries = readNewEntries(options);
  return changeKubeconfig(options, {
    command: 'create',
    creates: true,
    addsSecrets: entries.user !== undefined && !options.byPath,
    apply: (editor) => createContext(editor, options, entries),
  });
}

/**
 * Adds the entries of `files`. Equal entries become one; a different one of a taken name is
 * renamed.
 */
export async function mergeKubeconfigs(
  options: KubeconfigEditOptions & { files: string[] },
): Promise<KubeconfigEditReport> {
  const sources = unique(options.files).map((path) => loadKubeconfigFile(path));
  return changeKubeconfig(options, {
    command: 'merge',
    creates: true,
    addsSecrets: true,
    apply: (editor) => mergeFiles(editor, sources),
  });
}

/** Makes a context the current one. */
export function useKubeconfigContext(
  options: KubeconfigEditOptions & { context: string },
): Promise<KubeconfigEditReport> {
  return changeKubeconfig(options, {
    command: 'use',
    apply: (editor) => useContext(editor, options.context),
  });
}

/** Sets a context's namespace, or the server of its cluster. */
export function setKubeconfigContext(
  options: KubeconfigEditOptions & ContextSettings,
): Promise<KubeconfigEditReport> {
  return changeKubeconfig(options, {
    command: 'set',
    apply: (editor) => setContext(editor, options),
  });
}

/** Renames a context, or another `kind` of entry, with every reference to it. */
export function renameKubeconfigEntry(
  options: KubeconfigEditOptions & { from: string; to: string; kind?: EntryKind },
): Promise<KubeconfigEditReport> {
  const { kind = 'context', from, to } = options;
  return changeKubeconfig(options, {
    command: 'rename',
    apply: (editor) => renameEntry(editor, kind, from, to),
  });
}

/** Removes contexts, with the clusters and users that only they used. */
export function removeKubeconfigContexts(
  options: KubeconfigEditOptions & { contexts: string[] },
): Promise<KubeconfigEditReport> {
  return changeKubeconfig(options, {
    command: 'remove',
    apply: (editor) => removeContexts(editor, options.contexts),
  });
}

/** Embeds the certificates and keys that entries refer to: all of them, or those of `contexts`. */
export function flattenKubeconfig(
  options: KubeconfigEditOptions & { contexts?: string[] } = {},
): Promise<KubeconfigEditReport> {
  return changeKubeconfig(options, {
    command: 'flatten',
    addsSecrets: true,
    apply: (editor) => flattenEntries(editor, options.contexts ?? []),
  });
}
