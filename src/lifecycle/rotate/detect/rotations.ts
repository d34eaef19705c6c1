import { statSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { asKeyFile } from '../../../inventory/key-location.ts';
import type { Inventory, KeyCopy } from '../../../inventory/model.ts';
import { filesByName } from '../../../inventory/pairing.ts';
import { isWithin } from '../../../inventory/scan/path-resolver.ts';
import type { Keyring } from '../../../signers/keyring.ts';
import { groupBy, unique } from '../../../support/collections.ts';
import { readSavedKeys } from '../note.ts';
import type { RotatedKey, Rotation, RotationStage } from '../state.ts';
import { findCASite } from './ca-site.ts';
import { conflictError, findConflicts } from './conflicts.ts';
import type { Evidence, Site } from './site.ts';
import { findTokenSite } from './token-site.ts';

/** A rotation as `status` and `doctor` report it. */
export interface FoundRotation extends Rotation {
  /** The cluster folder, the folder of its note, or that of its first key. */
  folder: string;
}

/** Every place that shows a rotation. A saved note only confirms what the files there show. */
export function findSites(
  inventory: Inventory,
  chosenStateDir?: string,
  opened: Evidence['opened'] = new Map(),
): Site[] {
  const savedKeys = readSavedKeys(inventory.stateDirs, chosenStateDir);
  const evidence = { inventory, savedKeys, opened };
  // A node's bundle in a cluster folder is only a copy of what `ca/` holds.
  const mayHoldKeys = (stem: string): boolean =>
    inventory.clusterDirs.every((dir) => !isWithin(stem, dir) || isWithin(stem, join(dir, 'ca')));
  const names = [...filesByName(inventory).keys()];
  const stemsMatching = (pattern: RegExp): string[] =>
    names.flatMap((name) => pattern.exec(name)?.[1] ?? []);
  const stems = unique([
    ...savedKeys.map(({ stem }) => stem),
    ...stemsMatching(/^(.*)-(?:next|previous)\.(?:crt|key)$/).sort(byFolder),
  ]).filter(mayHoldKeys);
  // An old token key that has another use is never put on standby, so no file's name shows it.
  const tokenStems = unique([...stems, ...stemsMatching(/^(.*\/sa)\.key$/).filter(mayHoldKeys)]);
  return [
    ...stems.flatMap((stem) => findCASite(evidence, stem) ?? []),
    ...tokenStems.flatMap((stem) => findTokenSite(evidence, stem) ?? []),
  ];
}

/** Compares folder by folder, so that `pki` comes before `pki.bak`. */
const byFolder = (a: string, b: string): number =>
  a.replaceAll('/', '\0') < b.replaceAll('/', '\0') ? -1 : 1;

/** The rotations under way, in any number of clusters. */
export function findRotations(inventory: Inventory, sites = findSites(inventory)): FoundRotation[] {
  const homeFolder = ({ stem, saved }: Site): string | undefined =>
    inventory.clusterDirs.findLast((dir) => isWithin(stem, dir)) ?? saved?.folder;
  return groupIntoRotations(sites, homeFolder);
}

/**
 * The rotations that a change to one cluster must follow. It opens the encrypted keys that the
 * files leave in doubt, and refuses nodes that are in different rotations.
 */
export async function proveRotations(
  inventory: Inventory,
  { stateDir, clusterDir }: { stateDir: string; clusterDir: string | undefined },
  keyring: Keyring,
): Promise<Rotation[]> {
  const opened = new Map<KeyCopy, Buffer>();
  for (;;) {
    const sites = findSites(inventory, stateDir, opened).filter(
      ({ stem }) => clusterDir === undefined || isWithin(stem, clusterDir),
    );
    const doubtful = sites
      .flatMap(({ unproven }) => unproven)
      .find(({ copy }) => !opened.has(copy));
    if (doubtful) {
      const { copy, presumed } = doubtful;
      opened.set(copy, (await keyring.open(asKeyFile(copy), presumed)).publicKey);
      continue;
    }
    const [conflict] = findConflicts(sites);
    if (conflict) throw conflictError(conflict);
    return groupIntoRotations(sites, () => undefined);
  }
}

const STAGE_ORDER: RotationStage[] = ['started', 'switched', 'reverted'];

/**
 * A partly restored tree can have its CAs at different stages. Each stage is then a rotation of its
 * own, and those that have yet to switch come first.
 */
function groupIntoRotations(
  sites: Site[],
  homeFolder: (site: Site) => string | undefined,
): FoundRotation[] {
  // Of the copies of one rotation, the one that has come furthest counts.
  const copies = groupBy(
    sites,
    (site) => `${site.kind} ${site.from} ${site.to} ${homeFolder(site)}`,
  );
  const leading = [...copies.values()].map((same) => {
    const progress = ({ stage, standby }: Site): number =>
      STAGE_ORDER.indexOf(stage) * 2 + Number(standby !== undefined);
    const site = same.reduce((best, each) => (progress(each) > progress(best) ? each : best));
    const { authorities, from, to, stem, supplied, shared, lostKeyFile } = site;
    const otherStems = same.flatMap((other) => (other === site ? [] : other.stem));
    const key: RotatedKey = {
      authorities,
      from,
      to,
      stem,
      supplied,
      shared,
      lostKeyFile,
      otherStems,
    };
    return { site, key };
  });
  const groups = groupBy(leading, ({ site }) => `${site.kind} ${site.stage} ${homeFolder(site)}`);
  return [...groups.values()]
    .map((group): FoundRotation => {
      const { site } = group[0]!;
      const note = group.find(({ site }) => site.saved)?.site.saved!.note;
      return {
        kind: site.kind,
        stage: site.stage,
        since: note?.stage === site.stage ? note.since : lastWritten(site),
        keys: group.map(({ key }) => key),
        paths: note?.paths ?? [],
        tokenKeyApart: note?.tokenKeyApart,
        folder: homeFolder(site) ?? dirname(site.stem),
      };
    })
    .sort(
      (a, b) =>
        a.kind.localeCompare(b.kind) ||
        Number(a.stage === 'switched') - Number(b.stage === 'switched'),
    );
}

function lastWritten({ stage, signer, standby }: Site): string {
  const file = stage === 'started' && standby ? standby : signer.file;
  return (statSync(file.realPath, { throwIfNoEntry: false })?.mtime ?? new Date()).toISOString();
}
