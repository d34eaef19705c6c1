import { PUBLIC_MODE } from '../../../cluster/layout.ts';
import type { FoundCertificate, PemContainer } from '../../../inventory/model.ts';
import { keyBeside } from '../../../inventory/pairing.ts';
import { unique } from '../../../support/collections.ts';
import { formatDate } from '../../../support/duration.ts';
import { PkiError } from '../../../support/errors.ts';
import { suggest } from '../../../support/wording.ts';
import { type Certificate, certificatePem } from '../../../x509/certificate.ts';
import { endedEvent } from '../../reissue/record-events.ts';
import { primaryPath } from '../../reissue/keys.ts';
import { reissueLeaves } from '../../reissue/leaves.ts';
import type { Reissue } from '../../reissue/reissue.ts';
import { isSignedByAny, rotatesItself, selectLeaves } from '../../reissue/select.ts';
import { authoritiesWithKey, fileAt } from '../../reissue/tree.ts';
import { replaceLostKey } from '../lost-key.ts';
import { moveRevocationLists } from './revocation-lists.ts';
import { activeKeyCopies } from './start.ts';
import {
  draftNewFile,
  draftDeletion,
  deleteStandbyFiles,
  requireStandbyKey,
  type FlagChange,
  readKeyAt,
  replaceKeys,
  standbyStem,
  protectLikeCopies,
} from '../files.ts';
import {
  isSignerOnly,
  isStandbyFile,
  standbyHeading,
  signingAndStandbyKeys,
  type RotatedKey,
  type Rotation,
  type RotationStage,
} from '../state.ts';
import {
  requireAuthority,
  parentAuthorities,
  updateTrustBundles,
  useSeparateSignerFile,
} from './trust.ts';

/**
 * Swaps the signing CA and the standby CA, and reissues what the former signed. `rotating` lists
 * the certificates that are left for their kubelets to renew.
 */
export async function swapAuthorities(
  reissue: Reissue,
  rotation: Rotation,
  stage: RotationStage,
): Promise<{ rotating: FoundCertificate[]; flags: FlagChange[] }> {
  const { tree } = reissue;
  const movedTo = new Map<string, FoundCertificate>();
  for (const key of rotation.keys)
    movedTo.set(
      signingAndStandbyKeys(key, stage).standby,
      await swapAuthority(reissue, key, rotation.stage, stage),
    );

  const rotating: FoundCertificate[] = [];
  const { leaves, stale } = selectLeaves(tree, (found) => {
    if (!isSignedByAny(tree, found, movedTo)) return false;
    if (rotatesItself(tree, found)) rotating.push(found);
    return rotating.at(-1) !== found;
  });
  // An abort keeps the leaves' keys. They are already new, and so a server never loads a
  // certificate with the wrong key.
  const rekey = stage === 'switched';
  await reissueLeaves(reissue, leaves, { rekey, movedTo, stale, renewIfNotExtended: () => true });
  const flags = rotation.keys.flatMap((key) =>
    useSeparateSignerFile(
      reissue,
      key,
      movedTo.get(signingAndStandbyKeys(key, stage).standby)!.certificate,
    ),
  );
  return { rotating, flags };
}

async function swapAuthority(
  reissue: Reissue,
  key: RotatedKey,
  before: RotationStage,
  after: RotationStage,
): Promise<FoundCertificate> {
  const { tree } = reissue;
  const keyIds = signingAndStandbyKeys(key, after);
  const [signing, idle] = [
    requireAuthority(tree, keyIds.signing),
    requireAuthority(tree, keyIds.standby),
  ];
  const { notAfter } = signing.certificate;
  if (notAfter <= tree.now) {
    throw new PkiError(
      'CA_EXPIRED',
      `${primaryPath(signing)}: the CA that is to sign expired on ${formatDate(notAfter)}`,
      {
        hint: `extend it on its own key: ${suggest('renew', '--include-ca')}`,
      },
    );
  }
  const [from, to] = [standbyStem(key, before), standbyStem(key, after)];
  requireStandbyKey(tree, `${from}.key`, { kind: 'ca', stage: before });
  const incoming = await readKeyAt(tree, `${from}.key`, keyIds.signing);
  const reason = after === 'switched' ? 'the new CA signs' : 'the old CA signs again';
  if (key.lostKeyFile) {
    const publicFiles = idle.copies
      .filter(({ file }) => reissue.mayWrite(file))
      .flatMap(({ file }) => file.names);
    await replaceLostKey(
      reissue,
      key.lostKeyFile,
      { path: `${from}.key`, key: incoming, publicFiles },
      reason,
    );
  } else {
    const { key: outgoing } = await reissue.loadSigner(idle);
    const copies = activeKeyCopies(tree, idle).filter(({ file }) => reissue.mayWrite(file));
    await replaceKeys(reissue, copies, incoming, reason);
    draftNewFile(
      reissue,
      `${to}.key`,
      await protectLikeCopies(tree, outgoing, copies),
      'kept for the next stage',
    );
  }
  draftNewFile(
    reissue,
    `${to}.crt`,
    standbyHeading(after) + certificatePem(idle.certificate),
    'kept for the next stage',
  );
  deleteStandbyFiles(reissue, key, 'now in use');
  const trusted = [signing.certificate, idle.certificate];
  updateTrustBundles(reissue, key, trusted, reason);
  writeChain(reissue, key, trusted);
  await moveRevocationLists(reissue, idle, signing);
  return signing;
}

/** Updates files that missed earlier stages, such as those of a node that was added later. */
export async function catchUpWithRotation(
  reissue: Reissue,
  { keys, stage }: Rotation,
): Promise<void> {
  const { tree } = reissue;
  for (const key of keys) {
    const keyIds = signingAndStandbyKeys(key, stage);
    const [[signing], [idle]] = [
      authoritiesWithKey(tree, keyIds.signing),
      authoritiesWithKey(tree, keyIds.standby),
    ];
    if (!signing || !idle) continue;
    const trusted = [reissue.latestCertificate(signing), reissue.latestCertificate(idle)];
    const isBehind = (container: PemContainer, caCount: number): boolean => {
      const cas = container.certificates.map(({ found }) => found);
      if (isSignerOnly(container)) return cas[0] === idle;
      // A node that has finished already must never trust the old CA again.
      return caCount < 2 && (stage !== 'switched' || !cas.includes(signing));
    };
    updateTrustBundles(reissue, key, trusted, 'trusts both CAs', isBehind);
    for (const { component, flag, file } of useSeparateSignerFile(reissue, key, trusted[0]!))
      reissue.notes.push(`point ${component}'s --${flag} at ${file}: it refuses a bundle`);
    await moveRevocationLists(reissue, idle, signing);
    const outdatedKeys = idle.copies
      .filter(({ file }) => reissue.mayWrite(file) && !isStandbyFile(file.names[0]!))
      .map((copy) => keyBeside(tree.inventory, copy))
      .flatMap((beside) => (beside.state === 'present' ? beside.copy : []));
    if (outdatedKeys.length > 0)
      await replaceKeys(
        reissue,
        outdatedKeys,
        (await reissue.loadSigner(signing)).key,
        'the CA that signs now',
      );
  }
}

/** Takes the CA that does not sign out of every bundle. */
export function dropAuthorities(reissue: Reissue, { keys, stage }: Rotation): void {
  const { tree } = reissue;
  const reason = `drops the ${stage === 'switched' ? 'old' : 'new'} CA`;
  for (const key of keys) {
    const { signing, standby } = signingAndStandbyKeys(key, stage);
    const trusted = [requireAuthority(tree, signing).certificate];
    updateTrustBundles(reissue, key, trusted, reason);
    writeChain(reissue, key, trusted);
    const stem = standbyStem(key, stage);
    if (key.supplied && stage !== 'switched' && fileAt(tree, `${stem}.crt`)) {
      if (stage === 'reverted') {
        const unmarked = certificatePem(requireAuthority(tree, standby).certificate);
        tree.draft.write(`${stem}.crt`, unmarked, 'waits for the next start');
      }
      reissue.notes.push(
        `${tree.displayPath(stem)}.crt stays, and the next start would use it again`,
      );
      continue;
    }
    deleteStandbyFiles(reissue, key, reason);
    draftDeletion(reissue, `${standbyStem(key, 'started')}-chain.crt`, reason);
    for (const { certificate } of authoritiesWithKey(tree, standby))
      reissue.tree.draft.events.push(endedEvent('superseded', certificate));
  }
}

/** In a cluster folder, writes `STEM-chain.crt`: the trusted CAs and all the CAs above them. */
export function writeChain(reissue: Reissue, { stem }: RotatedKey, trusted: Certificate[]): void {
  const { tree } = reissue;
  if (tree.clusterDir === undefined) return;
  const path = `${stem}-chain.crt`;
  const parents = unique(trusted.flatMap((ca) => parentAuthorities(tree, ca)));
  const reason = 'the trusted CAs changed';
  if (parents.length === 0) return draftDeletion(reissue, path, reason);
  tree.draft.write(path, certificatePem(...trusted, ...parents), reason, { mode: PUBLIC_MODE });
}
