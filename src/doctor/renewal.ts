import { basename } from 'node:path';
import { findIssuer } from '../inventory/chains.ts';
import { type CertificateCopy, mainCopy } from '../inventory/model.ts';
import { isKubeletSelfSigned } from '../inventory/roles.ts';
import { type SuccessorContext, findSuccessor } from '../lifecycle/reissue/successor.ts';
import type { RotationStage } from '../lifecycle/rotate/state.ts';
import { pkiCommand, shellLine } from '../support/command-line.ts';
import { memoized } from '../support/memoized.ts';
import { type Certificate, isSelfSigned } from '../x509/certificate.ts';
import { keyFingerprint } from '../x509/keys.ts';
import { commandWithRestart, findKeyFile, operand } from './fixes.ts';
import type { Fix } from './rule.ts';
import { caKeys, findClusterFolder, type DoctorContext } from './context.ts';
import { leftoverFix } from './leftovers.ts';

/** The stage of the rotation that is replacing this CA, if one is. */
export function replacementStage(
  { rotations }: DoctorContext,
  { isCA, publicKey }: Certificate,
): RotationStage | undefined {
  if (!isCA || rotations.length === 0) return undefined;
  const fingerprint = keyFingerprint(publicKey);
  return rotations.find(
    ({ kind, keys }) => kind === 'ca' && keys.some(({ from }) => from === fingerprint),
  )?.stage;
}

/** `pki renew`, or what it takes where the CA's key is not at hand. */
export function renewalFix(context: DoctorContext, copy: CertificateCopy, ...flags: string[]): Fix {
  const { certificate, file, container } = copy;
  const leftover = leftoverFix(context, copy);
  if (leftover) return leftover;
  if (isKubeletSelfSigned(copy)) {
    const files = [file, findKeyFile(context, container) ?? []].flat();
    return commandWithRestart(file, shellLine(['rm', ...files.map(operand)]));
  }
  const command = pkiCommand(context, 'renew', ...(certificate.isCA ? ['--include-ca'] : flags));
  const isRoot = certificate.isCA && isSelfSigned(certificate);
  const issuer = isRoot ? copy.found : findIssuer(context.inventory, certificate);
  if (issuer && caKeys(context)(issuer).state !== 'absent') return { run: command };
  const folder = findClusterFolder(context, file);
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
const renewalEvidence = memoized(({ inventory, record }: DoctorContext): SuccessorContext => ({
  inventory,
  record,
  refreshOnlyFiles: new Set(inventory.files.filter(({ path }) => basename(path) === 'config')),
}));

/** The certificate that `pki renew` would put in this one's place, if this copy was left behind. */
export function replacementFor(
  context: DoctorContext,
  copy: CertificateCopy,
): CertificateCopy | undefined {
  if (copy.certificate.isCA) return undefined;
  const evidence = renewalEvidence(context);
  const successor = findSuccessor(evidence, copy.found, evidence.refreshOnlyFiles.has(copy.file));
  return successor && mainCopy(successor);
}
