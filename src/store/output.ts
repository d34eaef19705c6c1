import { randomBytes } from 'node:crypto';
import { PkiError } from '../support/errors.ts';
import type { Attributes, FileChange, Write } from './changes.ts';
import { contentOf, statusOf, writing } from './disk.ts';
import {
  checkUntouched,
  discard,
  install,
  movesFor,
  putBack,
  SECRET_MODE,
  stage,
} from './staging.ts';
import { findTargets, type Target } from './targets.ts';

export interface OutputOptions {
  overwrite?: boolean;
  /** Checks the targets, and writes nothing. */
  dryRun?: boolean;
}

/** Writes files that are handed over, not kept: each atomically, with no lock and no history. */
export async function writeOutput(files: FileChange[], options: OutputOptions = {}): Promise<void> {
  const targets = findTargets(files);
  const taken = options.overwrite ? undefined : targets.find(({ status }) => status);
  if (taken) {
    throw new PkiError('FILE_EXISTS', `${taken.write.path}: already exists`, {
      hint: 'choose another name, or replace it with --overwrite',
    });
  }
  if (options.dryRun) return;

  const token = randomBytes(4).toString('hex');
  const moves = movesFor(targets, token);
  let wayBack: Write[] = [];
  try {
    await stage(targets, { token, inherit: withoutExposingSecrets });
    checkUntouched(targets);
    wayBack = targets.map((target) => inverseOf(target));
    await install(moves);
  } catch (error) {
    // A certificate must not stay beside another's key. The first failure is the one to report.
    await discard(moves).catch(() => {});
    const moved = wayBack.filter(({ path }, i) => statusOf(path)?.ino !== targets[i]!.status?.ino);
    await putBack(moved, token).catch(() => {});
    throw error;
  }
}

function inverseOf({ path, status, missingFolders }: Target): Write {
  if (!status) return { path, content: null, folders: missingFolders };
  const content = writing(path, () => contentOf(path, status));
  return { path, content, attributes: status, link: status.isSymbolicLink() };
}

function withoutExposingSecrets({ write }: Target, { mode, uid, gid }: Attributes): Attributes {
  const secret = (write.mode ?? SECRET_MODE) === SECRET_MODE;
  return { mode: secret ? mode & SECRET_MODE : mode, uid, gid };
}
