import { basename, dirname, join } from 'node:path';
import { chainOf, isTrustBundle } from '../../../inventory/chains.ts';
import type { Holder } from '../../../inventory/model.ts';
import { groupBy, unique } from '../../../support/collections.ts';
import { PkiError } from '../../../support/errors.ts';
import { type Certificate, certificatePem } from '../../../x509/certificate.ts';
import { keyIdOf } from '../../reissue/issuance.ts';
import type { Reissue } from '../../reissue/reissue.ts';
import { authoritiesOn, fileAt, isLive, type Tree } from '../../reissue/tree.ts';
import { createFile, type FlagChange, repoint } from '../files.ts';
import { isWaitingFile, type RotatedKey } from '../state.ts';

/** The CA with this key, as a rotation's state names it. */
export function authorityOn(tree: Tree, keyId: string): ReturnType<typeof authoritiesOn>[number] {
  const [ca] = authoritiesOn(tree, keyId);
  if (ca) return ca;
  throw new PkiError(
    'CA_MISSING',
    `a CA of the rotation (key ${keyId.slice(0, 16)}) is not in these files`,
    {
      hint: 'give the PATHs that the rotation was started with',
    },
  );
}

/** Whether a holder may hold one CA only, as the controller manager's signing file does. */
export function isSignerOnly({ uses, file, embedded, encoding }: Holder): boolean {
  if (uses.some(({ purpose }) => purpose === 'trust')) return encoding === 'der';
  return encoding === 'der' || (!embedded && file.names[0]!.endsWith('-signer.crt'));
}

export const outsideAuthorities = ({ inventory }: Tree, ca: Certificate): Certificate[] =>
  chainOf(inventory, ca).slice(1);

/**
 * Makes each bundle that holds either CA of `key` hold `wanted` in their place, the signer first.
 * `only` picks among those bundles.
 */
export function retrust(
  reissue: Reissue,
  key: Pick<RotatedKey, 'from' | 'to'>,
  wanted: Certificate[],
  reason: string,
  only: (holder: Holder, held: number) => boolean = () => true,
): void {
  const { tree, editor } = reissue;
  const cas = [key.from, key.to].flatMap((keyId) => authoritiesOn(tree, keyId));
  const outside = new Set(cas.flatMap(({ certificate }) => outsideAuthorities(tree, certificate)));
  const above = unique(wanted.flatMap((ca) => outsideAuthorities(tree, ca)));
  const [signer, all] = [certificatePem(wanted[0]!), certificatePem(...wanted)];
  const copies = cas.flatMap((ca) => ca.copies).filter(isLive);
  for (const [holder, own] of groupBy(copies, (copy) => copy.holder)) {
    const { file } = holder;
    if (!reissue.mayWrite(file) || isWaitingFile(file.names[0]!)) continue;
    if (!isTrustBundle(holder) || !only(holder, own.length)) continue;
    const held = holder.certificates.map(({ certificate }) => certificate);
    // A bundle that reaches the old CA's root must reach the new one's.
    const roots = held.some((ca) => outside.has(ca))
      ? above.filter((ca) => !held.includes(ca))
      : [];
    const [first, ...rest] = own.sort((a, b) => a.start - b.start);
    editor.replace(first!, isSignerOnly(holder) ? signer : all + certificatePem(...roots), reason);
    for (const copy of rest) editor.replace(copy, '', reason);
  }
}

/** The controller manager refuses a bundle as its signing certificate, so it gets a file of its own. */
export function separateSigner(
  reissue: Reissue,
  key: RotatedKey,
  signer: Certificate,
): FlagChange[] {
  const { tree } = reissue;
  const copies = [key.from, key.to]
    .flatMap((keyId) => authoritiesOn(tree, keyId))
    .flatMap((ca) => ca.copies);
  return unique(copies.map(({ holder }) => holder))
    .filter(
      (holder) =>
        !holder.file.node?.clusterDir && reissue.mayWrite(holder.file) && !isSignerOnly(holder),
    )
    .flatMap(({ uses }) => uses.filter(({ purpose }) => purpose === 'signer'))
    .flatMap((use) => repoint(reissue, use, writeSigner(reissue, dirname(use.path!), key, signer)));
}

/** Gives the file's name. One that an earlier rotation left is kept up to date like any copy. */
export function writeSigner(
  reissue: Reissue,
  folder: string,
  { stem, from, to }: RotatedKey,
  signer: Certificate,
): string {
  const name = `${basename(stem)}-signer.crt`;
  const path = join(folder, name);
  const held = fileAt(reissue.tree, path)?.holders[0]?.certificates[0]?.certificate;
  if (!held || ![from, to].includes(keyIdOf(held)))
    createFile(reissue, path, certificatePem(signer), 'the signing CA alone');
  return name;
}
