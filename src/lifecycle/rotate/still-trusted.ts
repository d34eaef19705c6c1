import { isTrustBundle } from '../../inventory/chains.ts';
import { readValue } from '../../inventory/inventory.ts';
import { containerLabel, type PemContainer } from '../../inventory/model.ts';
import { publicKeysIn, tokenKeys } from '../../inventory/pairing.ts';
import { domainsServedBy } from '../../kubernetes/trust-domains.ts';
import { groupBy, unique } from '../../support/collections.ts';
import { abridge } from '../../support/text.ts';
import { keyFingerprint } from '../../x509/keys.ts';
import { formatName } from '../../x509/name.ts';
import { certificateKeyId } from '../reissue/record-events.ts';
import { authoritiesWithKey, isActiveCopy, type Tree } from '../reissue/tree.ts';
import { parentAuthorities } from './ca/trust.ts';
import { isSignerOnly, isStandbyFile, type Rotation, signingAndStandbyKeys } from './state.ts';

/** A CA or a token key that files trust beside the one that a rotation leaves. */
export interface StillTrusted {
  /** The SHA-256 of its public key. */
  keyId: string;
  /** None for a token key. */
  subject: string | undefined;
  files: string[];
}

/** What the trust files will hold, once the drafted last stage is written, apart from what it keeps. */
export async function findStillTrusted(tree: Tree, rotation: Rotation): Promise<StillTrusted[]> {
  const expected = expectedKeys(tree, rotation);
  const rotated = new Set(rotation.keys.flatMap(({ from, to }) => [from, to]));
  const found: (Omit<StillTrusted, 'files'> & { file: string })[] = [];
  for (const container of trustFiles(tree, rotation)) {
    const isRewritten = tree.draft.wasWritten(container.file.names[0]!);
    const isPlain = ({ keyId }: { keyId: string }): boolean =>
      expected.has(keyId) || rotated.has(keyId);
    // The stage has taken the standby key out of a file that it rewrote, so most need no second look.
    if (isRewritten && trustedIn(container).every(isPlain)) continue;
    const latest = isRewritten ? await asDrafted(tree, container) : container;
    for (const other of latest ? trustedIn(latest) : [])
      if (!expected.has(other.keyId)) found.push({ ...other, file: containerLabel(container) });
  }
  return Array.from(groupBy(found, ({ keyId }) => keyId).values(), (same) => ({
    keyId: same[0]!.keyId,
    subject: same[0]!.subject,
    files: unique(same.map(({ file }) => file)).sort(),
  }));
}

export function describeStillTrusted({ keyId, subject, files }: StillTrusted): string {
  const what = subject === undefined ? 'the token key' : `the CA "${subject}", with the key`;
  return `${abridge(files)}: still trusts ${what} ${keyId.slice(0, 16)}; if that is not meant, take it out`;
}

/** The keys that stay, and the outside CAs above them that do not vouch for a dropped CA too. */
function expectedKeys(tree: Tree, { keys, stage }: Rotation): Set<string> {
  const parents = (keyId: string): string[] =>
    authoritiesWithKey(tree, keyId).flatMap(({ certificate }) =>
      parentAuthorities(tree, certificate).map(certificateKeyId),
    );
  return new Set(
    keys.flatMap((key) => {
      const { signing, standby } = signingAndStandbyKeys(key, stage);
      return [signing, ...parents(signing).filter((id) => !parents(standby).includes(id))];
    }),
  );
}

/** The bundles that hold a rotated key, and those that a component reads in its place. */
function trustFiles(tree: Tree, { kind, keys }: Rotation): PemContainer[] {
  const { inventory } = tree;
  if (kind === 'sa') return unique(tokenKeys(inventory).flatMap(({ verifies }) => verifies));
  const domains = domainsServedBy(...keys.flatMap(({ authorities }) => authorities));
  const holding = keys
    .flatMap(({ from, to }) => [from, to])
    .flatMap((keyId) => authoritiesWithKey(tree, keyId))
    .flatMap(({ copies }) => copies.filter(isActiveCopy).map(({ container }) => container));
  const inTheirPlace = inventory.uses.flatMap(({ purpose, component, domain, container }) =>
    purpose === 'trust' && component && domain && domains.includes(domain) ? (container ?? []) : [],
  );
  return unique([...holding, ...inTheirPlace]).filter(
    (container) =>
      isTrustBundle(container) &&
      !isSignerOnly(container) &&
      !isStandbyFile(container.file.names[0]!),
  );
}

function trustedIn(container: PemContainer): Omit<StillTrusted, 'files'>[] {
  return publicKeysIn(container).map((publicKey) => {
    const copy = container.certificates.find((each) =>
      each.certificate.publicKey.equals(publicKey),
    );
    return {
      keyId: keyFingerprint(publicKey),
      subject: copy && formatName(copy.certificate.subject),
    };
  });
}

async function asDrafted(
  { draft }: Tree,
  container: PemContainer,
): Promise<PemContainer | undefined> {
  const { file } = container;
  const bytes = draft.read(file.names[0]!);
  const place = ({ embedded }: PemContainer): string =>
    `${embedded?.document} ${embedded?.keyPath}`;
  const drafted = bytes && (await readValue(file.path, bytes));
  return drafted?.containers.find((each) => place(each) === place(container));
}
