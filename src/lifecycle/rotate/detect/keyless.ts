import { dirname } from 'node:path';
import type { Inventory, KeyCopy } from '../../../inventory/model.ts';
import {
  certificatesFor,
  filesByName,
  keysFor,
  publicKeysIn,
  tokenSigningCopies,
} from '../../../inventory/pairing.ts';
import { findAuthorityNames } from '../../../inventory/roles.ts';
import { authorityNames, domainsServedBy } from '../../../kubernetes/trust-domains.ts';
import { keyFingerprint } from '../../../x509/keys.ts';
import { findCAKeyCopies } from '../../reissue/keys.ts';
import { readSavedKeys, type SavedKey } from '../note.ts';
import { keyFileStem } from '../state.ts';
import {
  filesInFolder,
  isInClusterFolder,
  type Site,
  stageWhileOldSigns,
  standbyKeyAt,
} from './site.ts';

/** A rotation that only its standby key and the public file beside it still show. */
export interface KeylessSite extends Site {
  lostKeyFile: string;
  /** A copy of the key that signs, which is still good. */
  goodCopy: KeyCopy | undefined;
}

/**
 * The rotations, apart from `known`, whose signing key is damaged or away. That key cannot vouch
 * for them, so no change follows one unless the user says that the key is lost.
 */
export function findKeylessSites(
  inventory: Inventory,
  known: Pick<Site, 'from' | 'to'>[],
  chosenStateDir?: string,
): KeylessSite[] {
  const savedKeys = readSavedKeys(inventory.stateDirs, chosenStateDir);
  return [...filesByName(inventory).keys()]
    .flatMap((name) => readSite(inventory, savedKeys, name) ?? [])
    .filter(({ from, to }) => !known.some((other) => other.from === from && other.to === to))
    .filter(({ goodCopy, stem }) => !goodCopy || isInClusterFolder(inventory, stem));
}

function readSite(
  inventory: Inventory,
  savedKeys: SavedKey[],
  standbyPath: string,
): KeylessSite | undefined {
  const [, stem, suffix] = /^(.*)-(next|previous)\.key$/.exec(standbyPath) ?? [];
  const standbyKey = stem && standbyKeyAt(inventory, standbyPath);
  if (!standbyKey) return undefined;
  const files = filesByName(inventory);
  const isSwitched = suffix === 'previous';
  const standbyCA = files.get(`${stem}-${suffix}.crt`);
  const list = (standbyCA ? ['crt', 'pem'] : ['pub'])
    .map((ending) => files.get(`${stem}.${ending}`)?.containers[0])
    .find(Boolean);
  const listed = list ? publicKeysIn(list) : [];
  // `start` adds a new token key at the end of its list, and a bundle begins with the CA that signs.
  const standby = standbyCA
    ? standbyCA.containers[0]?.certificates[0]?.certificate.publicKey
    : standbyKey.key.encrypted
      ? listed.at(isSwitched ? 0 : -1)
      : standbyKey.key.load()?.publicKey;
  if (!standby || !listed.some((each) => each.equals(standby))) return undefined;
  const signing = listed.at(!standbyCA && isSwitched ? -1 : 0)!;
  if (signing.equals(standby)) return undefined;

  const lostKeyFile = signingKeyPath(inventory, stem, list!.file.names[0]!);
  const present = files.get(lostKeyFile)?.containers[0]?.keys[0]?.key;
  if (present && (present.encrypted || present.load())) return undefined;
  const [old, next] = isSwitched ? [standby, signing] : [signing, standby];
  const [from, to] = [keyFingerprint(old), keyFingerprint(next)];
  const saved = savedKeys.find((each) => each.from === from && each.to === to);
  // Among more than two token keys, only the note says which one signs.
  if (saved?.shared || (!standbyCA && !saved && listed.length > 2)) return undefined;
  const cas = standbyCA ? certificatesFor(inventory, signing) : [];
  const named = authorityNames(domainsServedBy(...cas.flatMap(findAuthorityNames)));
  const encrypted = standbyCA
    ? cas.flatMap((ca) => findCAKeyCopies(inventory, ca))
    : tokenSigningCopies(inventory).filter(({ key }) => key.encrypted);
  const standbyFile = standbyCA ?? standbyKey.file;
  return {
    kind: standbyCA ? 'ca' : 'sa',
    stage: isSwitched ? 'switched' : stageWhileOldSigns(standbyFile, saved),
    authorities: saved?.authorities ?? (standbyCA && named.length === 0 ? ['cluster'] : named),
    from,
    to,
    stem,
    supplied: saved?.supplied,
    signer: list!,
    standby: standbyFile,
    saved,
    unproven: [],
    lostKeyFile,
    goodCopy: keysFor(inventory, signing)[0] ?? encrypted[0],
  };
}

/** Where the key at `stem` belongs: what is left of it, what a flag names, or the usual name. */
function signingKeyPath(inventory: Inventory, stem: string, publicFile: string): string {
  const candidates = [
    ...filesInFolder(inventory, dirname(stem)).map(([name]) => name),
    ...inventory.uses.flatMap(({ path }) => path ?? []),
  ];
  const isKeyName = (path: string): boolean => /key(\.pem|\.der)?$/.test(path);
  return (
    candidates.find((path) => keyFileStem(path) === stem && isKeyName(path)) ??
    stem + (publicFile.endsWith('.pem') ? '-key.pem' : '.key')
  );
}
