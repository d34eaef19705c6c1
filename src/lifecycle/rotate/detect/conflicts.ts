import { dirname, relative } from 'node:path';
import { pathArgument, pkiCommand } from '../../../support/command-line.ts';
import { PkiError } from '../../../support/errors.ts';
import { currentLocation, suggest } from '../../../support/wording.ts';
import { certificateKeyId } from '../../reissue/record-events.ts';
import { isStandbyFile, signingAndStandbyKeys } from '../state.ts';
import type { Site } from './site.ts';

/** Two places that replace one cluster's keys, each by itself. */
export interface Conflict {
  /** The one that has come further. */
  kept: Site;
  dropped: Site;
}

/** The sites that are in another rotation than the leading one of their cluster. */
export function findConflicts(sites: Site[]): Conflict[] {
  const leaders: Site[] = [];
  const conflicts: Conflict[] = [];
  const switchedFirst = sites.toSorted(
    (a, b) => Number(b.stage === 'switched') - Number(a.stage === 'switched'),
  );
  for (const site of switchedFirst) {
    if (leaders.some((leader) => isSameChange(leader, site))) continue;
    const kept = leaders.find((leader) => isAtOdds(leader, site));
    if (kept) conflicts.push({ kept, dropped: site });
    else leaders.push(site);
  }
  return conflicts;
}

const isSameChange = (a: Site, b: Site): boolean =>
  a.kind === b.kind && a.from === b.from && a.to === b.to;

function isAtOdds(a: Site, b: Site): boolean {
  if (a.kind !== b.kind) return false;
  if ([a.from, a.to].some((keyId) => keyId === b.from || keyId === b.to)) return true;
  return (
    a.kind === 'ca' &&
    !(a.saved && a.saved.note === b.saved?.note) &&
    isUnaware(a, b) &&
    isUnaware(b, a)
  );
}

/** Whether the node of `site` has one CA of the `other` rotation, but not both. */
function isUnaware(site: Site, other: Site): boolean {
  const keyIds = new Set(
    (site.signer.file.node?.files ?? [])
      .filter(({ names }) => !isStandbyFile(names[0]!))
      .flatMap(({ containers }) => containers.flatMap(({ certificates }) => certificates))
      .map(({ certificate }) => certificateKeyId(certificate)),
  );
  const { signing, standby } = signingAndStandbyKeys(other, other.stage);
  return keyIds.has(signing) !== keyIds.has(standby);
}

/** The command that takes one step back in the rotation that is given up, on its files alone. */
export function abortCommand({ dropped, kept }: Conflict): string {
  const { node, path } = dropped.signer.file;
  const isOwnNode = node !== undefined && node !== kept.signer.file.node;
  const folder = isOwnNode ? node.dir : dirname(dropped.stem);
  const shown = path.startsWith('/') ? folder : pathArgument(relative('.', folder) || '.');
  const { rootfs } = currentLocation();
  return pkiCommand({ paths: [shown], rootfs }, `rotate ${dropped.kind} abort`);
}

/** What is left to do after `abortCommand`. */
export function stepsAfterAbort({ dropped, kept }: Conflict): string {
  const again = dropped.stage === 'switched' ? 'roll that out, and run it once more; ' : '';
  return kept.kind === 'ca'
    ? `${again}then bring that node into the other rotation, and roll it out: ${suggest('renew')}`
    : `${again}then go on with the other rotation, whose next step brings that node along`;
}

export const describeConflict = ({ kept }: Conflict): string =>
  `is in another rotation than ${kept.signer.file.path}, and the two would refuse each other`;

export function conflictError(conflict: Conflict): PkiError {
  return new PkiError(
    'ROTATION_REFUSED',
    `${conflict.dropped.signer.file.path}: ${describeConflict(conflict)}`,
    { hint: `give one up: ${abortCommand(conflict)}; ${stepsAfterAbort(conflict)}` },
  );
}
