import { clusterDir } from '../cluster/directory.ts';
import { Draft } from '../cluster/draft.ts';
import { chooseKeyring } from '../signers/choose.ts';
import type { ChangeSet } from '../store/changes.ts';
import { STATE_FOLDER, transact } from '../store/store.ts';
import type { Progress } from '../support/progress.ts';
import { count } from '../support/text.ts';
import type { Passphrase } from '../x509/key-files.ts';
import type { Abortable } from '../support/abort.ts';
import { withLocationOptions } from './location.ts';
import { irreplaceablePaths, refuseHarmToKeptFiles } from './kept-files.ts';
import { type ReachOptions, refuseOutOfReach } from './reach.ts';

/** What every function that changes a cluster folder takes. */
export interface ChangeOptions extends Abortable, ReachOptions {
  /** The cluster folder. Default: `$PKI_DIR`, `.` if it holds cluster.yaml, else `./cluster`. */
  dir?: string;
  /** Work out the change, but sign, decrypt and write nothing. */
  dryRun?: boolean;
  /** For encrypted keys in `ca/`. */
  passphrase?: Passphrase;
  onProgress?: Progress;
  /** Default: the present. */
  now?: Date;
}

/** Locks a cluster folder, lets `plan` draft a change to it, and commits all of it or nothing. */
export function changeCluster<T extends object>(
  options: ChangeOptions,
  change: Pick<ChangeSet, 'command'> & Partial<Omit<ChangeSet, 'files' | 'events'>>,
  plan: (draft: Draft) => Promise<T>,
): Promise<T & { dryRun: boolean }> {
  const draft = new Draft(clusterDir(options.dir), chooseKeyring(options));
  // Any other paths among the options say what to import, and not where the cluster is.
  return withLocationOptions({ dir: options.dir }, () =>
    transact(draft.displayPath(STATE_FOLDER), options, async () => {
      const result = { ...(await plan(draft)), dryRun: options.dryRun ?? false };
      const { events } = draft;
      const summary = `${count(events.filter(({ event }) => event === 'issued').length, 'certificate')} issued`;
      const changes = { summary, ...change, files: draft.files(), events };
      refuseOutOfReach(changes, { paths: [], clusterDir: draft.dir }, options);
      refuseHarmToKeptFiles(changes.files, [
        ...irreplaceablePaths(draft.dir),
        ...draft.keptPaths(),
      ]);
      return { result, changes };
    }),
  );
}
