import { dirname, resolve } from 'node:path';
import { PUBLIC_MODE } from '../../../cluster/layout.ts';
import type { FoundCertificate } from '../../../inventory/model.ts';
import { keyBeside } from '../../../inventory/pairing.ts';
import { unique } from '../../../support/collections.ts';
import { formatDate } from '../../../support/duration.ts';
import { PkiError } from '../../../support/errors.ts';
import { suggest } from '../../../support/wording.ts';
import { type Certificate, certificatePem } from '../../../x509/certificate.ts';
import { endedEvent } from '../../reissue/issuance.ts';
import { homeOf } from '../../reissue/keys.ts';
import { reissueLeaves } from '../../reissue/leaves.ts';
import type { Reissue } from '../../reissue/reissue.ts';
import { isSignedByOneOf, rotatesItself, selectLeaves } from '../../reissue/select.ts';
import { authoritiesOn } from '../../reissue/tree.ts';
import { keyCopiesOf } from './start.ts';
import {
  createFile,
  deleteFile,
  type FlagChange,
  readKeyAt,
  replaceKeys,
  waitingStem,
  protectedLikeCopies,
} from '../files.ts';
import {
  isWaitingFile,
  partsOf,
  type RotatedKey,
  type Rotation,
  type RotationStage,
} from '../state.ts';
import { authorityOn, outsideAuthorities, isSignerOnly, retrust, separateSigner } from './trust.ts';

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
    movedTo.set(partsOf(key, stage).idle, await swapOne(reissue, key, rotation.stage, stage));

  const rotating: FoundCertificate[] = [];
  const { leaves, stale } = selectLeaves(tree, (found) => {
    if (!isSignedByOneOf(tree, found, movedTo)) return false;
    if (rotatesItself(tree, found)) rotating.push(found);
    return rotating.at(-1) !== found;
  });
  // An abort keeps the leaves' keys. They are already new, and so a server never loads a
  // certificate with the wrong key.
  const rekey = stage === 'switched';
  await reissueLeaves(reissue, leaves, { rekey, movedTo, stale, evenIfNoLonger: () => true });
  const flags = rotation.keys.flatMap((key) =>
    separateSigner(reissue, key, movedTo.get(partsOf(key, stage).idle)!.certificate),
  );
  return { rotating, flags };
}

async function swapOne(
  reissue: Reissue,
  key: RotatedKey,
  before: RotationStage,
  after: RotationStage,
): Promise<FoundCertificate> {
  const { tree } = reissue;
  const keyIds = partsOf(key, after);
  const [signing, idle] = [authorityOn(tree, keyIds.signing), authorityOn(tree, keyIds.idle)];
  const { notAfter } = signing.certificate;
  if (notAfter <= tree.now) {
    throw new PkiError(
      'CA_EXPIRED',
      `${homeOf(signing)}: the CA that is to sign expired on ${formatDate(notAfter)}`,
      {
        hint: `extend it on its own key: ${suggest('renew', '--include-ca')}`,
      },
    );
  }
  const [from, to] = [waitingStem(tree, key, before), waitingStem(tree, key, after)];
  const incoming = await readKeyAt(tree, `${from}.key`, keyIds.signing);
  const { key: outgoing } = await reissue.signer(idle);
  const copies = keyCopiesOf(tree, idle).filter(({ file }) => reissue.mayWrite(file));
  const reason = after === 'switched' ? 'the new CA signs' : 'the old CA signs again';
  await replaceKeys(reissue, copies, incoming, reason);
  createFile(reissue, `${to}.crt`, certificatePem(idle.certificate), 'kept for the next stage');
  createFile(
    reissue,
    `${to}.key`,
    await protectedLikeCopies(tree, outgoing, copies),
    'kept for the next stage',
  );
  for (const extension of ['.crt', '.key']) deleteFile(reissue, from + extension, 'now in use');
  const trusted = [signing.certificate, idle.certificate];
  retrust(reissue, key, trusted, reason);
  writeChain(reissue, key, trusted);
  return signing;
}

/** Updates files that missed earlier stages, such as those of a node that was added later. */
export async function catchUp(reissue: Reissue, { keys, stage }: Rotation): Promise<void> {
  const { tree } = reissue;
  for (const key of keys) {
    const keyIds = partsOf(key, stage);
    const [[signing], [idle]] = [
      authoritiesOn(tree, keyIds.signing),
      authoritiesOn(tree, keyIds.idle),
    ];
    if (!signing || !idle) continue;
    const trusted = [reissue.current(signing), reissue.current(idle)];
    retrust(reissue, key, trusted, 'trusts both CAs', (holder, caCount) =>
      isSignerOnly(holder) ? holder.certificates[0]!.found === idle : caCount < 2,
    );
    for (const { component, flag, file } of separateSigner(reissue, key, trusted[0]!))
      reissue.notes.push(`point ${component}'s --${flag} at ${file}: it refuses a bundle`);
    const outdatedKeys = idle.copies
      .filter(({ file }) => reissue.mayWrite(file) && !isWaitingFile(file.names[0]!))
      .map((copy) => keyBeside(tree.inventory, copy))
      .flatMap((beside) => (beside.state === 'present' ? beside.copy : []));
    if (outdatedKeys.length > 0)
      await replaceKeys(
        reissue,
        outdatedKeys,
        (await reissue.signer(signing)).key,
        'the CA that signs now',
      );
  }
}

/** Takes the CA that does not sign out of every bundle. */
export function dropAuthorities(reissue: Reissue, { keys, stage }: Rotation): void {
  const { tree } = reissue;
  const reason = `drops the ${stage === 'switched' ? 'old' : 'new'} CA`;
  for (const key of keys) {
    const { signing, idle } = partsOf(key, stage);
    const trusted = [authorityOn(tree, signing).certificate];
    retrust(reissue, key, trusted, reason);
    writeChain(reissue, key, trusted);
    const stem = waitingStem(tree, key, stage);
    if (key.supplied && stage !== 'switched') {
      reissue.notes.push(`${tree.shown(stem)}.crt stays, and the next start would use it again`);
      continue;
    }
    const chain = `${waitingStem(tree, key, 'started')}-chain.crt`;
    for (const path of [`${stem}.crt`, `${stem}.key`, chain]) deleteFile(reissue, path, reason);
    for (const { certificate } of authoritiesOn(tree, idle))
      reissue.tree.draft.events.push(endedEvent('superseded', certificate));
  }
}

/** In a cluster folder, writes `STEM-chain.crt`: the trusted CAs and all the CAs above them. */
export function writeChain(reissue: Reissue, { stem }: RotatedKey, trusted: Certificate[]): void {
  const { tree } = reissue;
  if (tree.clusterDir === undefined) return;
  const path = `${resolve(dirname(tree.stateDir), stem)}-chain.crt`;
  const parents = unique(trusted.flatMap((ca) => outsideAuthorities(tree, ca)));
  const reason = 'the trusted CAs changed';
  if (parents.length === 0) return deleteFile(reissue, path, reason);
  tree.draft.write(path, certificatePem(...trusted, ...parents), reason, { mode: PUBLIC_MODE });
}
