import { dirname } from 'node:path';
import { planRenewal, type RenewalSettings } from '../lifecycle/renew/plan.ts';
import type { RenewedCertificate, SkippedCertificate } from '../lifecycle/reissue/reissue.ts';
import { parseDuration, parseLifetime } from '../support/duration.ts';
import { at, PkiError } from '../support/errors.ts';
import { count } from '../support/text.ts';
import { option } from '../support/wording.ts';
import { changeTree, type TreeOptions } from '../transaction/change-tree.ts';
import type { ChangedFile } from '../cluster/draft.ts';
import { addDerivedFiles, draftedWrites, listChanges } from '../lifecycle/reissue/changed-files.ts';
import { renewalRollout } from '../lifecycle/renew/rollout.ts';
import type { Rollout } from '../rollout/model.ts';

/** Durations are written as on the command line, such as `90d`. */
export interface RenewOptions extends TreeOptions {
  /** Every certificate but the CAs, due or not. */
  all?: boolean;
  /** What expires within this time is due. Default: the last third of a certificate's life. */
  within?: string;
  /** The new lifetime. Default: each certificate's own. */
  expiry?: string;
  /** Replaces the keys too, except any that signs service-account tokens. */
  rekey?: boolean;
  /** Also extends each CA that is due, on its own key. */
  includeCA?: boolean;
  caExpiry?: string;
}

export interface RenewResult {
  renewed: RenewedCertificate[];
  /** What needs renewing and could not be renewed. */
  skipped: SkippedCertificate[];
  files: ChangedFile[];
  rollout: Rollout;
  notes: string[];
  /** The cluster folder, if the paths are one. */
  dir: string | undefined;
  /** The folder to give to `undo`. */
  root: string;
  dryRun: boolean;
}

/**
 * Renews what is due, in place and in every copy, in a cluster folder or any other tree. Only the
 * serial, the dates and the signature change. What cannot be renewed is returned as `skipped`.
 */
export async function renew(options: RenewOptions = {}): Promise<RenewResult> {
  const settings = parseRenewOptions(options);
  return changeTree(options, { movesKeys: false }, async (tree) => {
    if (
      tree.inventory.problems.length === 0 &&
      !tree.inventory.certificates.some(({ copies }) =>
        copies.some(({ file }) => tree.isSelected(file)),
      )
    )
      throw new PkiError('NOT_FOUND', `${tree.paths.join(', ')}: holds no certificate`);
    const reissue = await planRenewal(tree, settings);
    const { renewed, skipped, notes } = reissue;
    const { draft } = tree;
    await reissue.editor.writeTo(draft);
    if (renewed.some(({ isCA }) => isCA)) await addDerivedFiles(reissue);
    const files = draftedWrites(tree);
    const result = {
      renewed: renewed.sort((a, b) => (a.path < b.path ? -1 : 1)),
      skipped,
      files: listChanges(tree, files),
      rollout: renewalRollout(reissue, files),
      notes,
      dir: tree.clusterDir && tree.displayPath(tree.clusterDir),
      root: tree.displayPath(dirname(tree.stateDir)),
      dryRun: options.dryRun ?? false,
    };
    const summary = `${count(renewed.length, 'certificate')} renewed`;
    return { result, changes: { command: 'renew', summary, files, events: draft.events } };
  });
}

function parseRenewOptions(options: RenewOptions): RenewalSettings {
  const { all = false, rekey = false, includeCA = false } = options;
  if (options.caExpiry !== undefined && !includeCA)
    throw new PkiError(
      'USAGE',
      `${option('caExpiry')} has no effect without ${option('includeCA')}`,
    );
  const parseIfGiven = (
    flag: string,
    text: string | undefined,
    parse = parseLifetime,
  ): number | undefined => (text === undefined ? undefined : at(flag, () => parse(text)));
  return {
    all,
    rekey,
    includeCA,
    within: parseIfGiven(option('within'), options.within, parseDuration),
    lifetime: parseIfGiven(option('expiry'), options.expiry),
    caLifetime: parseIfGiven(option('caExpiry'), options.caExpiry),
  };
}
