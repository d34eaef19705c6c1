import { existsSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { CLUSTER_FILE } from '../cluster/directory.ts';
import { type EntryChange, KubeconfigEditor } from '../kubeconfig/editor.ts';
import { type KubeconfigChoice, kubeconfigPaths, loadKubeconfigs } from '../kubeconfig/load.ts';
import { ancestorsOf, stateFolderIn } from '../store/find.ts';
import { isStateFolder, STATE_FOLDER, transact } from '../store/store.ts';
import { realPath } from '../store/targets.ts';
import { PkiError } from '../support/errors.ts';
import { STANDARD_INPUT } from '../support/files.ts';
import { abridge, shellWord } from '../support/text.ts';

export interface KubeconfigEditOptions extends KubeconfigChoice {
  dryRun?: boolean;
  /** Where to keep the lock and history. By default, beside the file. */
  stateDir?: string;
}

export interface KubeconfigEditReport {
  dryRun: boolean;
  /** The files written, as absolute paths; none if they were already as asked. */
  files: string[];
  changes: EntryChange[];
  warnings: string[];
}

export interface KubeconfigEdit {
  /** Such as `merge`. */
  command: string;
  /** Whether it makes the file if there is none. */
  creates?: boolean;
  /** Whether it may put a secret in the file. */
  addsSecrets?: boolean;
  apply(editor: KubeconfigEditor): void;
}

/** Makes an edit as one change, under kubectl's locks and our own. */
export async function commitEdit(
  options: KubeconfigEditOptions,
  edit: KubeconfigEdit,
): Promise<KubeconfigEditReport> {
  const { dryRun = false } = options;
  const kubeconfigs = kubeconfigPaths(options);
  const plan = (): KubeconfigEditor => {
    const editor = new KubeconfigEditor(loadKubeconfigs(options, { mayBeAbsent: edit.creates }));
    edit.apply(editor);
    return editor;
  };
  // The history goes beside the file that changes, and among several only the plan knows which.
  const home = kubeconfigs.length === 1 ? kubeconfigs[0]! : firstEdited(plan());
  refuseSpecialFile(home);

  const stateDir = options.stateDir ?? stateDirFor(home);
  return transact(stateDir, { dryRun, kubeconfigs }, async () => {
    const editor = plan();
    const { changes, warnings } = editor;
    const files = editor.editedFiles().map((file) => ({
      path: file.path,
      content: editor.render(file),
      expected: file.bytes ?? null,
    }));
    const paths = files.map(({ path }) => path);
    if (edit.addsSecrets) warnings.push(...paths.filter(isReadableByAll).map(exposureWarning));
    return {
      changes: { command: `kubeconfig ${edit.command}`, summary: summarize(changes), files },
      result: { dryRun, files: paths, changes, warnings },
    };
  });
}

function firstEdited(editor: KubeconfigEditor): string {
  return (editor.editedFiles()[0] ?? editor.view.defaultFile).path;
}

/** A kubeconfig in a cluster folder shares that folder's lock and history. */
function stateDirFor(kubeconfig: string): string {
  const folders = ancestorsOf(realPath(kubeconfig));
  const cluster = folders.find(
    (folder) => existsSync(join(folder, CLUSTER_FILE)) && isStateFolder(join(folder, STATE_FOLDER)),
  );
  return stateFolderIn(cluster ?? folders[0]!);
}

function refuseSpecialFile(path: string): void {
  if (path !== STANDARD_INPUT && (!existsSync(path) || statSync(path).isFile())) return;
  throw new PkiError('WRITE_FAILED', `cannot edit ${path}: it is not a regular file`);
}

function isReadableByAll(path: string): boolean {
  return existsSync(path) && (statSync(path).mode & 0o004) !== 0;
}

function exposureWarning(path: string): string {
  return `every user may read the credentials in this file; to stop that: chmod 600 ${shellWord(path)}`;
}

function summarize(changes: EntryChange[]): string {
  const made = changes.filter(({ action }) => action !== 'unchanged');
  const contexts = made.filter(({ kind }) => kind === 'context');
  const told = contexts.length > 0 ? contexts : made;
  return abridge(
    told.map(({ action, kind, name }) => `${action} ${kind} ${name}`),
    3,
  );
}
