import { randomBytes } from 'node:crypto';
import { PkiError } from '../support/errors.ts';
import { option } from '../support/wording.ts';
import type { FileAttributes, FileChange, StoreWrite } from './changes.ts';
import { SECRET_MODE } from './create-file.ts';
import { readFileOrLink, lstatIfPresent, writing } from './disk.ts';
import { checkUntouched, discard, install, planMoves, putBack, stageFrom } from './staging.ts';
import { type Target, Targets } from './targets.ts';
import {
  type Abortable,
  announceWriting,
  checkpoint,
  ignoreAbortFromNowOn,
} from '../support/abort.ts';
import { keepingOutOfGit } from './gitignore.ts';

export interface OutputOptions extends Abortable {
  overwrite?: boolean;
  /** Checks the targets, and writes nothing. */
  dryRun?: boolean;
}

/**
 * Writes output files that the store does not track: each atomically, with no lock and no history.
 */
export async function writeOutput(files: StoreWrite[], options: OutputOptions = {}): Promise<void> {
  await writeOutputFrom(files.length, (add) => add(files), options);
}

/**
 * `writeOutput` for files that are still being made. None appears until `produce` has succeeded.
 */
export async function writeOutputFrom(
  expectedFiles: number,
  produce: (add: (files: FileChange[]) => void) => void | Promise<void>,
  options: OutputOptions,
): Promise<void> {
  const found = new Targets();
  const admit = (files: FileChange[]): Target[] => {
    const targets = files.flatMap((file) => found.add(file) ?? []);
    const taken = !options.overwrite && targets.find(({ status }) => status);
    if (!taken) return targets;
    throw new PkiError('FILE_EXISTS', `${taken.write.path}: already exists`, {
      hint: `choose another name, or replace it with ${option('overwrite')}`,
    });
  };
  if (options.dryRun) return produce(admit);

  announceWriting();
  const token = randomBytes(4).toString('hex');
  const inherit = withoutExposingSecrets;
  let rollbackWrites: StoreWrite[] = [];
  try {
    await stageFrom(expectedFiles, (stage) => produce((files) => admit(files).forEach(stage)), {
      token,
      inherit,
    });
    await checkpoint();
    ignoreAbortFromNowOn();
    const targets = found.all();
    checkUntouched(targets);
    rollbackWrites = targets.map((target) => restoringWrite(target));
    await keepingOutOfGit(
      targets,
      () => true,
      () => install(planMoves(targets, { token })),
    );
  } catch (error) {
    ignoreAbortFromNowOn();
    // Roll back, or a certificate could stay beside the wrong key. Only the first failure is
    // reported.
    const targets = found.all();
    await discard(planMoves(targets, { token }).renames.keys(), token).catch(() => {});
    const moved = rollbackWrites.filter(
      ({ path }, i) => lstatIfPresent(path)?.ino !== targets[i]!.status?.ino,
    );
    await putBack(moved, token).catch(() => {});
    throw error;
  }
}

function restoringWrite({ path, status, missingFolders }: Target): StoreWrite {
  if (!status) return { path, content: null, folders: missingFolders };
  const content = writing(path, () => readFileOrLink(path, status));
  return { path, content, attributes: status, link: status.isSymbolicLink() };
}

function withoutExposingSecrets(
  { write }: Target,
  { mode, uid, gid }: FileAttributes,
): FileAttributes {
  const secret = (write.mode ?? SECRET_MODE) === SECRET_MODE;
  return { mode: secret ? mode & SECRET_MODE : mode, uid, gid };
}
