import { basename } from 'node:path';
import { issuerOf } from '../inventory/chains.ts';
import { type CertificateCopy, mainCopy } from '../inventory/model.ts';
import { isKubeletsOwn } from '../inventory/roles.ts';
import { type Evidence, successorOf } from '../lifecycle/reissue/successor.ts';
import type { RotationStage } from '../lifecycle/rotate/state.ts';
import { pkiCommand, shellLine } from '../support/command-line.ts';
import { memoized } from '../support/memoized.ts';
import { type Certificate, isSelfSigned } from '../x509/certificate.ts';
import { keyFingerprint } from '../x509/keys.ts';
import { changing, keyFileOf, operand } from './fixes.ts';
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
export function renewal(context: Scene, copy: CertificateCopy, ...flags: string[]): Fix {
  const { certificate, file, holder } = copy;
  if (isKubeletsOwn(copy)) {
    const files = [file, keyFileOf(context, holder) ?? []].flat();
    return changing(file, shellLine(['rm', ...files.map(operand)]));
  }
  const command = pkiCommand(context, 'renew', ...(certificate.isCA ? ['--include-ca'] : flags));
  const isRoot = certificate.isCA && isSelfSigned(certificate);
  const issuer = isRoot ? copy.found : issuerOf(context.inventory, certificate);
  if (issuer && caKeys(context)(issuer).state !== 'absent') return { run: command };
  const folder = folderOf(context, file);
  if (folder && certificate.isCA && !isRoot) {
    const location = { dir: folder.path };
    return {
      run: pkiCommand(location, 'ca request', '--extend'),
      next: `have the outside CA sign the requests, and run ${pkiCommand(location, 'ca import', 'FILE...')}`,
    };
  }
  return `add the folder that holds its CA's key to: ${command}`;
}

/**
 * A file such as ~/.kube/config takes the cluster's newer certificates, as with `pki renew
 * --kubeconfig`.
 */
const evidenceIn = memoized(({ inventory, record }: Scene): Evidence => ({
  inventory,
  record,
  followers: new Set(inventory.files.filter(({ path }) => basename(path) === 'config')),
}));

/** The certificate that `pki renew` would put in this one's place, if this copy was left behind. */
export function replacementFor(context: Scene, copy: CertificateCopy): CertificateCopy | undefined {
  if (copy.certificate.isCA) return undefined;
  const evidence = evidenceIn(context);
  const successor = successorOf(evidence, copy.found, evidence.followers.has(copy.file));
  return successor && mainCopy(successor);
}
