import { basename } from 'node:path';
import { issuerOf } from '../inventory/chains.ts';
import { type CertificateCopy, mainCopy } from '../inventory/model.ts';
import { isKubeletsOwn } from '../inventory/roles.ts';
import { grantOf } from '../lifecycle/reissue/standing.ts';
import type { RotationStage } from '../lifecycle/rotate/state.ts';
import { groupBy } from '../support/collections.ts';
import { pkiCommand } from '../support/command-line.ts';
import { memoized } from '../support/memoized.ts';
import { type Certificate, isSelfSigned } from '../x509/certificate.ts';
import { keyFingerprint } from '../x509/keys.ts';
import { changing, keyFileOf, operand, shell } from './fixes.ts';
import type { Fix } from './rule.ts';
import { caKeys, folderOf, type Scene } from './scene.ts';

/** The stage of the rotation that is replacing this CA, if one is. */
export function replacementStage(
  { rotations }: Scene,
  { isCA, publicKey }: Certificate,
): RotationStage | undefined {
  if (!isCA || rotations.length === 0) return undefined;
  const fingerprint = keyFingerprint(publicKey);
  return rotations.find(
    ({ kind, keys }) => kind === 'ca' && keys.some(({ from }) => from === fingerprint),
  )?.stage;
}

/** `pki renew`, or what it takes where the CA's key is not at hand. */
export function renewal(scene: Scene, copy: CertificateCopy, ...flags: string[]): Fix {
  const { certificate, file, holder } = copy;
  if (isKubeletsOwn(copy)) {
    const files = [file, keyFileOf(scene, holder) ?? []].flat();
    return changing(file, shell(['rm', ...files.map(operand)]));
  }
  const command = pkiCommand(scene, 'renew', ...(certificate.isCA ? ['--include-ca'] : flags));
  const isRoot = certificate.isCA && isSelfSigned(certificate);
  const issuer = isRoot ? copy.found : issuerOf(scene.inventory, certificate);
  if (issuer && caKeys(scene)(issuer).state !== 'absent') return { run: command };
  const folder = folderOf(scene, file);
  if (folder && certificate.isCA && !isRoot) {
    const place = { dir: folder.path };
    return {
      run: pkiCommand(place, 'ca request', '--extend'),
      next: `have the outside CA sign the requests, and run ${pkiCommand(place, 'ca import', 'FILE...')}`,
    };
  }
  return `add the folder that holds its CA's key to: ${command}`;
}

const byGrant = memoized(({ inventory }: Scene) => {
  const newestFirst = inventory.certificates.toSorted(
    (a, b) => +b.certificate.notBefore - +a.certificate.notBefore,
  );
  return groupBy(newestFirst, ({ certificate }) => grantOf(certificate));
});

/** The newer certificate that took this one's place, if this is a copy that was left behind. */
export function successorOf(scene: Scene, copy: CertificateCopy): CertificateCopy | undefined {
  const { inventory, record } = scene;
  const { certificate, file } = copy;
  const newest = byGrant(scene).get(grantOf(certificate))![0]!;
  if (certificate.isCA || newest.certificate.notBefore <= certificate.notBefore) return undefined;
  if (issuerOf(inventory, certificate) !== issuerOf(inventory, newest.certificate))
    return undefined;
  // Each control plane has an admin.conf of its own, so a namesake alone proves nothing.
  const isReplaced =
    record.get(certificate.sha256)?.state === 'superseded' ||
    (newest.certificate.notAfter > certificate.notAfter &&
      (newest.certificate.publicKey.equals(certificate.publicKey) ||
        basename(file.path) === 'config'));
  return isReplaced ? mainCopy(newest) : undefined;
}
