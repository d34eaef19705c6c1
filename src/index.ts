// The library: one function a command. Each takes an options object, returns plain data, and throws
// `PkiError`. Nothing else in the package is public.

export { type ErrorCode, PkiError } from './support/errors.ts';
export type { Abortable } from './support/abort.ts';
export type { Progress } from './support/progress.ts';
export type { CertificateSummary } from './x509/certificate.ts';
export type { Passphrase } from './x509/key-files.ts';
export type { KeyAlgorithm } from './x509/keys.ts';
export type { IssuerName } from './profiles/schema.ts';
export type { Component } from './kubernetes/components.ts';
export type { ChangeOptions } from './transaction/change-cluster.ts';
export type { PathOptions } from './transaction/paths.ts';

// Make
export { init, apply, issue, issueMany, flags } from './library/functions/make.ts';
export type { InitOptions, NodeOptions } from './operations/init.ts';
export type { ApplyResult } from './operations/apply.ts';
export type { SigningOptions } from './operations/issue.ts';
export type { CertificateOptions, IssueResult } from './lifecycle/issue/batch.ts';
export type { FlagsOptions } from './operations/flags.ts';

// Look
export { inspect, status, doctor } from './library/functions/look.ts';
export type { InspectOptions, InspectReport } from './operations/inspect.ts';
export type { StatusOptions, StatusReport } from './operations/status/status.ts';
export { statusMetrics } from './operations/status/metrics.ts';
export type { DoctorOptions, DoctorReport } from './operations/doctor.ts';
export type { Finding, Severity } from './doctor/rule.ts';

// Maintain
export {
  renew,
  rotateCA,
  rotateServiceAccountKey,
  lastRotationRollout,
  history,
  undo,
} from './library/functions/maintain.ts';
export type {
  RotateCAOptions,
  RotateResult,
  RotateServiceAccountOptions,
} from './operations/rotate.ts';
export type { RenewOptions, RenewResult } from './operations/renew.ts';
export type { TreeOptions } from './transaction/change-tree.ts';
export type { RenewedCertificate, SkippedCertificate } from './lifecycle/reissue/reissue.ts';
export type { RotationStage, RotationStep } from './lifecycle/rotate/state.ts';
export type { SavedRollout } from './lifecycle/rotate/saved-rollout.ts';
export type {
  InstallAction,
  ManualAction,
  ManualCode,
  NodeCommand,
  ObjectReference,
  PhaseKind,
  Probe,
  Rollout,
  RolloutAction,
  RolloutPhase,
  RolloutStep,
  Runner,
  StepPlace,
  StepWords,
} from './rollout/model.ts';
export type { HistoryOptions } from './transaction/locate-history.ts';
export type { HistoryReport } from './operations/history.ts';
export type { UndoOptions, UndoReport } from './operations/undo.ts';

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
export type { AddUserOptions, AddUserResult } from './operations/user/add.ts';
export type { UserList } from './operations/user/list.ts';
export type { RemoveUserOptions, RemoveUserResult } from './operations/user/remove.ts';
export type {
  KubeconfigEditOptions,
  KubeconfigEditReport,
} from './transaction/change-kubeconfig.ts';
export type { ExtractOptions, ExtractReport } from './operations/kubeconfig/extract.ts';
export type { ContextSummary, ListKubeconfigOptions } from './operations/kubeconfig/list.ts';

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
export type { StaticTokenOptions, StaticTokenReport } from './operations/token/static.ts';
export type { CreateBootstrapTokenOptions } from './operations/token/bootstrap-create.ts';
export type { BootstrapTokenReport } from './lifecycle/tokens/bootstrap.ts';
export type { BootstrapTokenSummary } from './operations/token/bootstrap-list.ts';
export type {
  CreateServiceAccountTokenOptions,
  ServiceAccountTokenReport,
} from './operations/token/service-account-create.ts';
export type {
  TokenVerdict,
  VerifyTokenOptions,
} from './operations/token/service-account-verify.ts';
export type { CredentialOptions } from './lifecycle/issue/on-demand.ts';
export type { CredentialKubeconfigOptions } from './operations/credential/kubeconfig.ts';

// Access
export { whoami, canI, listPermissions, whoCan } from './library/functions/access.ts';
export type { WhoamiOptions, WhoamiResult } from './operations/whoami.ts';
export type {
  CanIOptions,
  CanIResult,
  ListPermissionsOptions,
  Permissions,
} from './operations/can-i.ts';
export type { WhoCanOptions, WhoCanResult } from './operations/who-can.ts';

// CAs
export {
  requestCertificates,
  importCertificates,
  encryptKeys,
  decryptKeys,
  revoke,
} from './library/functions/cas.ts';
export type { RequestOptions } from './operations/ca/request.ts';
export type { ImportOptions, ImportResult } from './operations/ca/import.ts';
export type { KeyProtectionResult } from './operations/ca/encrypt.ts';
export type { RevokeOptions, RevokeResult } from './operations/ca/revoke.ts';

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
export type { ExportNodeOptions } from './operations/export/node.ts';
export type { CfsslExport, ExportCfsslOptions } from './operations/export/cfssl.ts';
export type { ExportJwksOptions, JwksExport } from './operations/export/jwks.ts';
export type { ExportPkcs12Options, Pkcs12Export } from './operations/export/pkcs12.ts';
export type { ExportSecretOptions, TlsSecret } from './operations/export/secret.ts';
export type {
  ExportRenewTimerOptions,
  ExportSystemdOptions,
  SystemdExport,
} from './operations/export/systemd.ts';
export type { CfsslOptions, CfsslResult } from './operations/cfssl.ts';
export type { CfssljsonOptions, CfssljsonResult } from './operations/cfssljson.ts';
