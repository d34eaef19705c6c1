import { dirname } from 'node:path';
import type { Inventory } from '../../inventory/model.ts';
import type { AuthorityName } from '../../kubernetes/trust-domains.ts';
import { unlessDamaged } from '../../support/errors.ts';
import { suggest } from '../../support/wording.ts';
import { findKeylessSites } from './detect/keyless.ts';
import { findRotations, findSites } from './detect/rotations.ts';
import { readSavedRollout } from './saved-rollout.ts';
import { nextStageCommand, type RotationKind, type RotationStage } from './state.ts';

export interface RotationInProgress {
  kind: RotationKind;
  stage: RotationStage;
  /** When it reached that stage, in ISO 8601. */
  since: string;
  folder: string;
  /** The CAs that are being replaced; none for the service-account key. */
  authorities: AuthorityName[];
  /** Whether the state folder still has this stage's roll-out. */
  hasRollout: boolean;
  /** The command to run once this stage is rolled out. */
  next: string;
}

export function findRotationsInProgress(inventory: Inventory): RotationInProgress[] {
  const sites = findSites(inventory);
  const all = [...sites, ...findKeylessSites(inventory, sites)];
  return findRotations(inventory, all).map(({ kind, stage, since, folder, keys }) => ({
    kind,
    stage,
    since,
    folder,
    authorities: keys.flatMap(({ authorities }) => authorities),
    hasRollout: inventory.stateDirs.some(
      (stateDir) =>
        dirname(stateDir) === folder &&
        unlessDamaged(() => readSavedRollout(stateDir, kind))?.stage === stage,
    ),
    next: suggest(nextStageCommand({ kind, stage })),
  }));
}
