// The library: one function a command. Each takes an options object, returns plain data, and throws
// `PkiError`. Nothing else in the package is public.

export { type ErrorCode, PkiError } from './support/errors.ts';
export type { Progress } from './support/progress.ts';
export type { CertificateSummary } from './x509/certificate.ts';
export type { Passphrase } from './x509/key-files.ts';
export type { KeyAlgorithm } from './x509/keys.ts';
export type { IssuerName } from './profiles/schema.ts';
export type { Component } from './kubernetes/components.ts';
export type { Restart } from './rollout/restarts.ts';
export type { ChangeOptions } from './transaction/change-cluster.ts';
export type { PathOptions } from './transaction/paths.ts';

// Make
export { init, type InitOptions, type NodeOptions } from './operations/init.ts';
export { apply, type ApplyResult } from './operations/apply.ts';
export {
  type CertificateOptions,
  issue,
  issueMany,
  type IssueResult,
  type SigningOptions,
} from './operations/issue.ts';
export { flags, type FlagsOptions } from './operations/flags.ts';

// Look
export { inspect, type InspectOptions, type InspectReport } from './operations/inspect.ts';
export { status, type StatusOptions, type StatusReport } from './operations/status/status.ts';
export { statusMetrics } from './operations/status/metrics.ts';
export { doctor, type DoctorOptions, type DoctorReport } from './operations/doctor.ts';
export type { Finding, Severity } from './doctor/rule.ts';

// Maintain
export {
  rotateCA,
  type RotateCAOptions,
  type RotateResult,
  rotateServiceAccountKey,
  type RotateServiceAccountOptions,
} from './operations/rotate.ts';
export { renew, type RenewOptions, type RenewResult } from './operations/renew.ts';
export type { TreeOptions } from './transaction/change-tree.ts';
export type { RenewedCertificate, SkippedCertificate } from './lifecycle/reissue/reissue.ts';
export type { RotationStage, RotationStep } from './lifecycle/rotate/state.ts';
export type { RolloutPhase, RolloutStep } from './lifecycle/rotate/steps.ts';
export type { HistoryOptions } from './transaction/locate-history.ts';
export { history, type HistoryReport } from './operations/history.ts';
export { undo, type UndoOptions, type UndoReport } from './operations/undo.ts';

// People and kubeconfigs
export { addUser, type AddUserOptions, type AddUserResult } from './operations/user/add.ts';
export { listUsers, type UserList } from './operations/user/list.ts';
export {
  removeUser,
  type RemoveUserOptions,
  type RemoveUserResult,
} from './operations/user/remove.ts';
export type {
  KubeconfigEditOptions,
  KubeconfigEditReport,
} from './transaction/change-kubeconfig.ts';
export {
  createKubeconfig,
  flattenKubeconfig,
  mergeKubeconfigs,
  removeKubeconfigContexts,
  renameKubeconfigEntry,
  setKubeconfigContext,
  useKubeconfigContext,
} from './operations/kubeconfig/edit.ts';
export {
  extractKubeconfig,
  type ExtractOptions,
  type ExtractReport,
} from './operations/kubeconfig/extract.ts';
export {
  type ContextSummary,
  listKubeconfigContexts,
  type ListKubeconfigOptions,
} from './operations/kubeconfig/list.ts';

// Tokens
export {
  addStaticToken,
  importPasswordFile,
  listStaticTokens,
  removeStaticTokens,
  rotateStaticTokens,
  type StaticTokenOptions,
  type StaticTokenReport,
} from './operations/token/static.ts';
export {
  createBootstrapToken,
  type CreateBootstrapTokenOptions,
} from './operations/token/bootstrap-create.ts';
export type { BootstrapTokenReport } from './lifecycle/tokens/bootstrap.ts';
export {
  type BootstrapTokenSummary,
  listBootstrapTokens,
} from './operations/token/bootstrap-list.ts';
export {
  createServiceAccountToken,
  type CreateServiceAccountTokenOptions,
  type ServiceAccountTokenReport,
} from './operations/token/service-account-create.ts';
export {
  type TokenVerdict,
  verifyServiceAccountToken,
  type VerifyTokenOptions,
} from './operations/token/service-account-verify.ts';
export { type CredentialOptions, execCredential } from './operations/credential/exec.ts';
export {
  credentialKubeconfig,
  type CredentialKubeconfigOptions,
} from './operations/credential/kubeconfig.ts';

// Access
export { whoami, type WhoamiOptions, type WhoamiResult } from './operations/whoami.ts';
export {
  canI,
  type CanIOptions,
  type CanIResult,
  listPermissions,
  type ListPermissionsOptions,
  type Permissions,
} from './operations/can-i.ts';
export { whoCan, type WhoCanOptions, type WhoCanResult } from './operations/who-can.ts';

// CAs
export { requestCertificates, type RequestOptions } from './operations/ca/request.ts';
export {
  importCertificates,
  type ImportOptions,
  type ImportResult,
} from './operations/ca/import.ts';
export { decryptKeys, encryptKeys, type KeyProtectionResult } from './operations/ca/encrypt.ts';
export { revoke, type RevokeOptions, type RevokeResult } from './operations/ca/revoke.ts';

// Other programs' formats
export { exportNode, type ExportNodeOptions } from './operations/export/node.ts';
export {
  type CfsslExport,
  exportCfssl,
  type ExportCfsslOptions,
} from './operations/export/cfssl.ts';
export { exportJwks, type ExportJwksOptions, type JwksExport } from './operations/export/jwks.ts';
export {
  exportPkcs12,
  type ExportPkcs12Options,
  type Pkcs12Export,
} from './operations/export/pkcs12.ts';
export {
  exportSecret,
  type ExportSecretOptions,
  type TlsSecret,
} from './operations/export/secret.ts';
export {
  exportRenewTimer,
  type ExportRenewTimerOptions,
  exportSystemd,
  type ExportSystemdOptions,
  type SystemdExport,
} from './operations/export/systemd.ts';
export { cfssl, type CfsslOptions, type CfsslResult } from './operations/cfssl.ts';
export { cfssljson, type CfssljsonOptions, type CfssljsonResult } from './operations/cfssljson.ts';
