import { basename, dirname, join } from 'node:path';
import { findChain, isTrustBundle } from '../../../inventory/chains.ts';
import type { PemContainer } from '../../../inventory/model.ts';
import { groupBy, unique } from '../../../support/collections.ts';
import { PkiError } from '../../../support/errors.ts';
import { type Certificate, certificatePem } from '../../../x509/certificate.ts';
import { keyFingerprint } from '../../../x509/keys.ts';
import { certificateKeyId } from '../../reissue/record-events.ts';
import type { Reissue } from '../../reissue/reissue.ts';
import { authoritiesWithKey, fileAt, isActiveCopy, type Tree } from '../../reissue/tree.ts';
import { draftNewFile, type FlagChange, repointFlag } from '../files.ts';
import { isSignerFile, isSignerOnly, isStandbyFile, type RotatedKey } from '../state.ts';

/** The CA with this key, as a rotation's state names it. */
export function requireAuthority(
  tree: Tree,
  keyId: string,
): ReturnType<typeof authoritiesWithKey>[number] {
  const [ca] = authoritiesWithKey(tree, keyId);
  if (ca) return ca;
  throw new PkiError(
    'CA_MISSING',
    `a CA of the rotation (key ${keyId.slice(0, 16)}) is not in these files`,
    {
      hint: 'give the PATHs that the rotation was started with',
    },
  );
}

export const parentAuthorities = ({ inventory }: Tree, ca: Certificate): Certificate[] =>
  findChain(inventory, ca).slice(1);

/**
 * In each bundle that holds the old or new CA of `key`, replaces them with `wanted`, whose first is
 * the signing CA. `shouldUpdate` can limit which bundles change.
 */
export function updateTrustBundles(
  reissue: Reissue,
  key: Pick<RotatedKey, 'from' | 'to'>,
  wanted: Certificate[],
  reason: string,
  shouldUpdate: (container: PemContainer, caCount: number) => boolean = () => true,
): void {
  const { tree, editor } = reissue;
  const cas = [key.from, key.to].flatMap((keyId) => authoritiesWithKey(tree, keyId));
  const currentParents = new Set(
    cas.flatMap(({ certificate }) => parentAuthorities(tree, certificate)),
  );
  const wantedParents = unique(wanted.flatMap((ca) => parentAuthorities(tree, ca)));
  const [signer, all] = [certificatePem(wanted[0]!), certificatePem(...wanted)];
  const copies = cas.flatMap((ca) => ca.copies).filter(isActiveCopy);
  for (const [container, caCopies] of groupBy(copies, (copy) => copy.container)) {
    const { file } = container;
    if (!reissue.mayWrite(file) || isStandbyFile(file.names[0]!)) continue;
    if (!isTrustBundle(container) || !shouldUpdate(container, caCopies.length)) continue;
    const existing = container.certificates.map(({ certificate }) => certificate);
    // A bundle that includes the old CA's root must include the new CA's root too.
    const roots = existing.some((ca) => currentParents.has(ca))
      ? wantedParents.filter((ca) => !existing.includes(ca))
      : [];
    const [first, ...rest] = caCopies.sort((a, b) => a.start - b.start);
    editor.replace(
      first!,
      isSignerOnly(container) ? signer : all + certificatePem(...roots),
      reason,
    );
    for (const copy of rest) editor.replace(copy, '', reason);
  }
}

/** The controller manager refuses a bundle as its signing certificate, so it gets a file of its own. */
export function useSeparateSignerFile(
  reissue: Reissue,
  key: RotatedKey,
  signer: Certificate,
): FlagChange[] {
  const { tree } = reissue;
  const copies = [key.from, key.to]
    .flatMap((keyId) => authoritiesWithKey(tree, keyId))
    .flatMap((ca) => ca.copies);
  refreshOutdatedSignerFiles(reissue, key, signer);
  return unique(copies.map(({ container }) => container))
    .filter(
      (container) =>
        !container.file.node?.clusterDir &&
        reissue.mayWrite(container.file) &&
        !isSignerOnly(container),
    )
    .flatMap(({ uses }) => uses.filter(({ purpose }) => purpose === 'signer'))
    .flatMap((use) =>
      repointFlag(reissue, use, writeSignerFile(reissue, dirname(use.path!), key, signer)),
    );
}

/** A backup that lacks the signer file restores the CA's key, and leaves another CA in that file. */
function refreshOutdatedSignerFiles(reissue: Reissue, key: RotatedKey, signer: Certificate): void {
  for (const use of reissue.tree.inventory.uses) {
    const { purpose, file, path } = use;
    if (purpose !== 'signer' || !file || !isSignerFile(path!)) continue;
    if (file.node?.clusterDir || !reissue.mayWrite(file)) continue;
    const paired = use.key?.container?.keys[0]?.key.load();
    if (paired && [key.from, key.to].includes(keyFingerprint(paired.publicKey)))
      writeSignerFile(reissue, dirname(path!), key, signer);
  }
}

/**
 * Writes a file with only the signing CA, and returns its name. A file that an earlier rotation
 * left is updated like any other copy.
 */
export function writeSignerFile(
  reissue: Reissue,
  folder: string,
  { stem, from, to }: RotatedKey,
  signer: Certificate,
): string {
  const name = `${basename(stem)}-signer.crt`;
  const path = join(folder, name);
  const existing = fileAt(reissue.tree, path)?.containers[0]?.certificates[0]?.certificate;
  if (!existing || ![from, to].includes(certificateKeyId(existing)))
    draftNewFile(reissue, path, certificatePem(signer), 'the signing CA alone');
  return name;
}
