import type { Rule } from '../rule.ts';
import { caExtensions } from './ca-extensions.ts';
import { caKey } from './ca-key.ts';
import { clusterFolder } from './cluster-folder.ts';
import { crlIgnored } from './crl-ignored.ts';
import { damagedFile } from './damaged-file.ts';
import { drift } from './drift.ts';
import { expired } from './expired.ts';
import { expiring } from './expiring.ts';
import { fileMode } from './file-mode.ts';
import { incompleteChain } from './incomplete-chain.ts';
import { invalidCA } from './invalid-ca.ts';
import { invalidCertificate } from './invalid-certificate.ts';
import { invalidSan } from './invalid-san.ts';
import { invalidSerial } from './invalid-serial.ts';
import { issuerName } from './issuer-name.ts';
import { keyIdentifiers } from './key-identifiers.ts';
import { keyMismatch } from './key-mismatch.ts';
import { kubeconfigInsecure } from './kubeconfig-insecure.ts';
import { kubeconfigRefused } from './kubeconfig-refused.ts';
import { kubeletLink } from './kubelet-link.ts';
import { kubeletSelfSigned } from './kubelet-self-signed.ts';
import { liveDiffers } from './live-differs.ts';
import { liveUnreachable } from './live-unreachable.ts';
import { missingFile } from './missing-file.ts';
import { missingFlag } from './missing-flag.ts';
import { missingKey } from './missing-key.ts';
import { missingSan } from './missing-san.ts';
import { missingUsage } from './missing-usage.ts';
import { nameConstraints } from './name-constraints.ts';
import { nodesDisagree } from './nodes-disagree.ts';
import { notYetValid } from './not-yet-valid.ts';
import { oldCACopy } from './old-ca-copy.ts';
import { openAccess } from './open-access.ts';
import { outlivesIssuer } from './outlives-issuer.ts';
import { partialTrust } from './partial-trust.ts';
import { passwordFile } from './password-file.ts';
import { refusedSetting } from './refused-setting.ts';
import { removedFlag } from './removed-flag.ts';
import { removedPlugin } from './removed-plugin.ts';
import { revoked } from './revoked.ts';
import { rotationUnderWay } from './rotation-under-way.ts';
import { sharedCA } from './shared-ca.ts';
import { sharedRoot } from './shared-root.ts';
import { signerBundle } from './signer-bundle.ts';
import { staleCopy } from './stale-copy.ts';
import { strayManifest } from './stray-manifest.ts';
import { tokenFile } from './token-file.ts';
import { tokenKeyFormat } from './token-key-format.ts';
import { tokenKeyMismatch } from './token-key-mismatch.ts';
import { tokenKeyShared } from './token-key-shared.ts';
import { twoRotations } from './two-rotations.ts';
import { unfinishedChange } from './unfinished-change.ts';
import { unknownSettings } from './unknown-settings.ts';
import { unknownToken } from './unknown-token.ts';
import { unloadableFile } from './unloadable-file.ts';
import { unreadableFile } from './unreadable-file.ts';
import { weakKey } from './weak-key.ts';
import { weakSignature } from './weak-signature.ts';
import { wrongIdentity } from './wrong-identity.ts';
import { wrongIssuer } from './wrong-issuer.ts';
import { wrongTrust } from './wrong-trust.ts';

/** Causes come before their effects, which `skipsFilesWithErrors` relies on. */
export const RULES: readonly Rule[] = [
  unfinishedChange,
  unreadableFile,
  damagedFile,
  missingFile,
  unloadableFile,
  strayManifest,
  kubeconfigRefused,
  twoRotations,
  nodesDisagree,
  invalidCA,
  nameConstraints,
  issuerName,
  wrongTrust,
  keyMismatch,
  missingKey,
  wrongIssuer,
  incompleteChain,
  signerBundle,
  invalidSerial,
  invalidCertificate,
  weakSignature,
  weakKey,
  wrongIdentity,
  missingUsage,
  missingSan,
  invalidSan,
  tokenKeyFormat,
  tokenKeyMismatch,
  tokenFile,
  passwordFile,
  unknownToken,
  expired,
  notYetValid,
  staleCopy,
  revoked,
  expiring,
  refusedSetting,
  removedFlag,
  removedPlugin,
  missingFlag,
  openAccess,
  sharedCA,
  sharedRoot,
  tokenKeyShared,
  kubeconfigInsecure,
  partialTrust,
  oldCACopy,
  keyIdentifiers,
  caExtensions,
  fileMode,
  kubeletLink,
  clusterFolder,
  drift,
  liveDiffers,
  liveUnreachable,
  rotationUnderWay,
  unknownSettings,
  kubeletSelfSigned,
  outlivesIssuer,
  crlIgnored,
  caKey,
];
