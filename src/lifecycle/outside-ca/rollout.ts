import { ISSUERS } from '../../profiles/schema.ts';
import type { ManualAction, Rollout } from '../../rollout/model.ts';
import { planRollout } from '../../rollout/plan.ts';
import { pkiCommand } from '../../support/command-line.ts';
import type { ImportedAuthority } from './import.ts';

/** A CA that was imported beside the present one signs nothing until a rotation brings it in. */
export function successorRollout(dir: string, imported: ImportedAuthority[]): Rollout {
  const issuers = imported.filter(({ as }) => as === 'successor').map(({ issuer }) => issuer);
  const choices =
    issuers.length === ISSUERS.length ? [[]] : issuers.map((issuer) => ['--issuer', issuer]);
  const last = choices.map((words): ManualAction => ({
    action: 'manual',
    code: 'bring-in-ca',
    text: 'The present CA still signs. Bring in the new one',
    command: pkiCommand({ dir }, 'rotate ca start', ...words),
  }));
  return planRollout({ location: { dir }, once: { last } });
}
