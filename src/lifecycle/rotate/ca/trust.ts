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

/** Whether a container may hold only one CA, like the controller manager's signing file. */
export function isSignerOnly({ uses, file, embedded, encoding }: Holder): boolean {
  if (uses.some(({ purpose }) => purpose === 'trust')) return encoding === 'der';
  return encoding === 'der' || (!embedded && file.names[0]!.endsWith('-signer.crt'));
}

export const outsideAuthorities = ({ inventory }: Tree, ca: Certificate): Certificate[] =>
  chainOf(inventory, ca).slice(1);

/**
 * In each bundle that holds the old or new CA of `key`, replaces them with `wanted`, whose first is
 * the signing CA. `shouldUpdate` can limit which bundles change.
 */
export function retrust(
  reissue: Reissue,
  key: Pick<RotatedKey, 'from' | 'to'>,
  wanted: Certificate[],
  reason: string,
  shouldUpdate: (holder: Holder, caCount: number) => boolean = () => true,
): void {
  const { tree, editor } = reissue;
  const cas = [key.from, key.to].flatMap((keyId) => authoritiesOn(tree, keyId));
  const currentParents = new Set(
    cas.flatMap(({ certificate }) => outsideAuthorities(tree, certificate)),
  );
  const wantedParents = unique(wanted.flatMap((ca) => outsideAuthorities(tree, ca)));
  const [signer, all] = [certificatePem(wanted[0]!), certificatePem(...wanted)];
  const copies = cas.flatMap((ca) => ca.copies).filter(isLive);
  for (const [holder, caCopies] of groupBy(copies, (copy) => copy.holder)) {
    const { file } = holder;
    if (!reissue.mayWrite(file) || isWaitingFile(file.names[0]!)) continue;
    if (!isTrustBundle(holder) || !shouldUpdate(holder, caCopies.length)) continue;
    const existing = holder.certificates.map(({ certificate }) => certificate);
    // A bundle that includes the old CA's root must include the new CA's root too.
    const roots = existing.some((ca) => currentParents.has(ca))
      ? wantedParents.filter((ca) => !existing.includes(ca))
      : [];
    const [first, ...rest] = caCopies.sort((a, b) => a.start - b.start);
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

/**
 * Writes a file with only the signing CA, and returns its name. A file that an earlier rotation
 * left is updated like any other copy.
 */
export function writeSigner(
  reissue: Reissue,
  folder: string,
  { stem, from, to }: RotatedKey,
  signer: Certificate,
): string {
  const name = `${basename(stem)}-signer.crt`;
  const path = join(folder, name);
  const existing = fileAt(reissue.tree, path)?.holders[0]?.certificates[0]?.certificate;
  if (!existing || ![from, to].includes(keyIdOf(existing)))
    createFile(reissue, path, certificatePem(signer), 'the signing CA alone');
  return name;
}
