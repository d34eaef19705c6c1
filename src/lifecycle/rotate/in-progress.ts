import { dirname } from 'node:path';
import type { Inventory } from '../../inventory/model.ts';
import type { AuthorityName } from '../../kubernetes/trust-domains.ts';
import { suggest } from '../../support/wording.ts';
import { nextStageCommand, readRotations, type RotationKind, type RotationStage } from './state.ts';

export interface RotationInProgress {
  kind: RotationKind;
  stage: RotationStage;
  /** When it reached that stage, in ISO 8601. */
  since: string;
  folder: string;
  /** The CAs that are being replaced; none for the service-account key. */
  authorities: AuthorityName[];
  /** The command to run once this stage is rolled out. */
  next: string;
}

export function findRotationsInProgress({ stateDirs }: Inventory): RotationInProgress[] {
  return stateDirs.flatMap((stateDir) =>
    readRotations(stateDir).map(({ kind, stage, since, keys }) => ({
      kind,
      stage,
      since,
      folder: dirname(stateDir),
      authorities: keys.flatMap(({ authorities }) => authorities),
      next: suggest(nextStageCommand({ kind, stage })),
    })),
  );
}
