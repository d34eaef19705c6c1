import { basename, dirname } from 'node:path';
import type { KeyCopy } from '../../../inventory/model.ts';
import { certificatesFor, publicKeysIn, tokenKeys } from '../../../inventory/pairing.ts';
import { unique } from '../../../support/collections.ts';
import { keyFingerprint } from '../../../x509/keys.ts';
import {
  type Evidence,
  isInClusterFolder,
  keysInFolder,
  knownPublicKey,
  nearestToKey,
  signingKeysFor,
  type Site,
  stageWhileOldSigns,
  standbyKeyAt,
} from './site.ts';

/** The old and the new key of one possible stage. A key's file may be gone. */
interface Candidate {
  isSwitched: boolean;
  old: KeyCopy | undefined;
  next: KeyCopy | undefined;
  /** The old key has another use too, and so stays in its own file. */
  isShared?: boolean;
}

/** The rotation of the service-account key at `stem`: one list verifies with both its keys. */
export function findTokenSite(evidence: Evidence, stem: string): Site | undefined {
  const keys = signingKeysFor(evidence, stem);
  if (keys.length === 0) return findWithKey(evidence, stem, undefined, dirname(stem));
  return keys
    .map(({ signer, folder }) => findWithKey(evidence, stem, signer, folder))
    .find(Boolean);
}

/** `own` is the key that is for tokens alone. A cluster whose old key is shared has none at first. */
function findWithKey(
  evidence: Evidence,
  stem: string,
  own: KeyCopy | undefined,
  folder: string,
): Site | undefined {
  const { inventory } = evidence;
  const keys = keysInFolder(inventory, dirname(stem));
  const [next, previous] = ['next', 'previous'].map((suffix) =>
    standbyKeyAt(inventory, `${stem}-${suffix}.key`),
  );
  const shared = keys.flatMap(([keyStem, copy]) => (keyStem === stem ? [] : copy));
  const hasCertificate = (copy: KeyCopy): boolean => {
    const publicKey = knownPublicKey(evidence, copy);
    return publicKey !== undefined && certificatesFor(inventory, publicKey).length > 0;
  };
  const isCAKey = own !== undefined && hasCertificate(own) && own.key.encrypted;
  if (isCAKey) return undefined;

  const candidates: Candidate[] = [];
  if (own && next) candidates.push({ isSwitched: false, old: own, next });
  if (own && previous) candidates.push({ isSwitched: true, old: previous, next: own });
  if (basename(stem) === 'sa' && (own ?? next))
    for (const old of shared.filter((copy) => !own || hasCertificate(copy)))
      candidates.push({ isSwitched: own !== undefined, old, next: own ?? next, isShared: true });
  if (own && !next && !previous)
    candidates.push(
      { isSwitched: false, old: own, next: undefined },
      { isSwitched: true, old: undefined, next: own },
    );

  const lists = unique(tokenKeys(inventory).flatMap(({ verifies }) => verifies));
  for (const candidate of candidates) {
    const signer = (candidate.isSwitched ? candidate.next : candidate.old)!;
    const isNoted = evidence.savedKeys.some((each) => each.stem === stem && each.liesWithKey);
    // If this node's own list was restored, the note still vouches for a new key in another's.
    const showStage =
      isNoted && !candidate.isSwitched && next ? lists : nearestToKey(lists, { signer, folder });
    for (const list of showStage) {
      const site = confirmSite(evidence, stem, candidate, publicKeysIn(list));
      // With both standby files there, only the encrypted keys themselves tell which is left over.
      if (site && site.saved && !(next && previous) && isInClusterFolder(inventory, stem))
        return { ...site, unproven: [] };
      if (site) return site;
    }
  }
  return undefined;
}

function confirmSite(
  evidence: Evidence,
  stem: string,
  { isSwitched, old, next, isShared }: Candidate,
  listed: Buffer[],
): Site | undefined {
  const ids = listed.map((publicKey) => keyFingerprint(publicKey));
  const [signer, standby] = isSwitched ? [next!, old] : [old!, next];
  const note = evidence.savedKeys.find(
    (each) => each.stem === stem && ids.includes(each.from) && ids.includes(each.to),
  );
  // With one key's file gone, only the note names that key; with the other encrypted, the stage too.
  const isStageKnown = !signer.key.encrypted || (note?.note.stage === 'switched') === isSwitched;
  if (!standby && !(note?.liesWithKey && isStageKnown)) return undefined;
  const identify = (copy: KeyCopy | undefined, presumed: string | undefined): string => {
    const publicKey = copy && knownPublicKey(evidence, copy);
    return publicKey ? keyFingerprint(publicKey) : copy && !copy.key.encrypted ? '' : presumed!;
  };
  // `start` adds the new key at the end of each list.
  const from = identify(old, note?.from ?? ids[0]);
  const to = identify(next, note?.to ?? ids.at(-1));
  if (from === to || !ids.includes(from) || !ids.includes(to)) return undefined;
  if (isShared && ids.indexOf(from) > ids.indexOf(to)) return undefined;

  const saved = evidence.savedKeys.find((each) => each.from === from && each.to === to);
  if (!standby && !saved) return undefined;
  return {
    kind: 'sa',
    stage: isSwitched ? 'switched' : stageWhileOldSigns(standby?.file, saved),
    authorities: [],
    from,
    to,
    stem,
    shared: isShared ? basename(old!.file.names[0]!) : saved?.shared,
    signer,
    standby: standby?.file,
    saved,
    unproven: [old, next].flatMap((copy) =>
      copy?.key.encrypted ? { copy, presumed: listed[ids.indexOf(copy === old ? from : to)]! } : [],
    ),
  };
}
