import { type EntryChange, KubeconfigEditor } from '../kubeconfig/editor.ts';
import { type KubeconfigChoice, kubeconfigPaths, loadKubeconfigs } from '../kubeconfig/load.ts';
import { transact } from '../store/store.ts';
import { abridge } from '../support/text.ts';
import { refuseSpecialFile, stateDirForFile } from './single-file.ts';
import type { Abortable } from '../support/abort.ts';
import { refuseLinkOutOfCopy } from './reach.ts';
import { withoutSecrets } from '../support/secrets.ts';

export interface KubeconfigEditOptions extends KubeconfigChoice, Abortable {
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
export async function changeKubeconfig(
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
  // The history is kept beside the file that changes. With several files, only planning shows
  // which.
  const editedPath = kubeconfigs.length === 1 ? kubeconfigs[0]! : firstEditedPath(plan());
  refuseSpecialFile(editedPath);

  const stateDir = options.stateDir ?? stateDirForFile(editedPath);
  return transact(
    stateDir,
    { dryRun, guardsNewSecrets: edit.addsSecrets, kubeconfigs },
    async () => {
      const editor = plan();
      const { changes, warnings } = editor;
      const files = await Promise.all(
        editor.editedFiles().map(async (file) => ({
          path: file.path,
          content: await editor.render(file),
          expected: file.bytes ?? null,
        })),
      );
      const paths = files.map(({ path }) => path);
      paths.forEach((path) => refuseLinkOutOfCopy(path));
      return {
        changes: { command: `kubeconfig ${edit.command}`, summary: summarize(changes), files },
        result: withoutSecrets({ dryRun, files: paths, changes, warnings }),
      };
    },
  );
}

function firstEditedPath(editor: KubeconfigEditor): string {
  return (editor.editedFiles()[0] ?? editor.view.defaultFile).path;
}

function summarize(changes: EntryChange[]): string {
  const made = changes.filter(({ action }) => action !== 'unchanged');
  const contexts = made.filter(({ kind }) => kind === 'context');
  const reported = contexts.length > 0 ? contexts : made;
  return abridge(
    reported.map(({ action, kind, name }) => `${action} ${kind} ${name}`),
    3,
  );
}
