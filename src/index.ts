// The library: one function a command, as docs/library.md describes. Nothing else in the package
// is public.

export { PkiError } from './support/errors.ts';
export type * from './library/types.ts';

// Make
export { init, apply, issue, issueMany, flags } from './library/functions/make.ts';

// Look
export { inspect, status, doctor } from './library/functions/examine.ts';
export { statusMetrics } from './operations/status/metrics.ts';

// Maintain
export {
  renew,
  rotateCA,
  rotateServiceAccountKey,
  lastRotationRollout,
  history,
  undo,
} from './library/functions/maintain.ts';

// People and kubeconfigs
export { addUser, listUsers, removeUser } from './library/functions/users.ts';
export {
  createKubeconfig,
  mergeKubeconfigs,
  useKubeconfigContext,
  setKubeconfigContext,
  renameKubeconfigEntry,
  removeKubeconfigContexts,
  flattenKubeconfig,
  extractKubeconfig,
  listKubeconfigContexts,
} from './library/functions/kubeconfigs.ts';

// Tokens
export {
  addStaticToken,
  importPasswordFile,
  rotateStaticTokens,
  removeStaticTokens,
  listStaticTokens,
  createBootstrapToken,
  listBootstrapTokens,
  createServiceAccountToken,
  verifyServiceAccountToken,
  execCredential,
  credentialKubeconfig,
} from './library/functions/tokens.ts';

// Access
export { whoami, canI, listPermissions, whoCan } from './library/functions/access.ts';

// CAs
export {
  requestCertificates,
  importCertificates,
  encryptKeys,
  decryptKeys,
  revoke,
} from './library/functions/authorities.ts';

// Other programs' formats
export {
  exportNode,
  exportCfssl,
  exportJwks,
  exportPkcs12,
  exportSecret,
  exportSystemd,
  exportRenewTimer,
  cfssl,
  cfssljson,
} from './library/functions/formats.ts';
