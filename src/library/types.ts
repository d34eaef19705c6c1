// Every type that an option or a result mentions. These names are public: when a type is renamed
// inside, keep its name here with `as`. test/library/surface.txt records the types in full.

export type { Asker, AskerOptions } from '../access/asker.ts';
export type { Decision } from '../access/authorize.ts';
export type { AccessCredentialOptions } from '../access/credential.ts';
export type { UserSummary } from '../access/describe-user.ts';
export type { ServerLocation } from '../access/find-server.ts';
export type { HeldCredential } from '../access/held-credentials.ts';
export type {
  AccessRequest,
  Grant,
  UserInfo as Identity,
  PathRequest,
  ResourceRequest,
  AccessRule,
  Subject,
} from '../access/model.ts';
export type { AccessRequestOptions, ScopeOptions } from '../access/request.ts';
export type { ApiServerOptions } from '../access/api-server-setup.ts';
export type { HeldRole, LiveAccess } from '../access/user-access.ts';
export type { Accepted, AuthenticationMethod, NotAccepted } from '../access/verdict.ts';
export type { RuleConfig } from '../cluster/config/schema/access.ts';
export type { Explanation as ErrorExplanation } from '../doctor/explain.ts';
export type { Finding, Severity } from '../doctor/rule.ts';
export type { PairOptions } from '../export/certificate-with-key.ts';
export type { SystemdFile } from '../export/unit-file.ts';
export type { CertificateStatus } from '../inspect/certificate-status.ts';
export type {
  BootstrapTokenItem,
  CertificateItem,
  ComponentItem,
  CrlItem,
  UserAndGroups as ItemIdentity,
  Item as InspectItem,
  JwtItem,
  KeyItem,
  KubeconfigContext,
  KubeconfigItem,
  ObjectItem,
  OtherItem,
  ItemLocation as ItemPlace,
  RequestItem,
  SecretsFileItem,
} from '../inspect/items.ts';
export type { FileProblem, UnfinishedChange } from '../inspect/notices.ts';
export type { ChangeReport, PastFileChange } from '../inspect/past-changes.ts';
export type { ExpiryState } from '../inventory/expiry.ts';
export type { CredentialSummary } from '../kubeconfig/credential-summary.ts';
export type { EntryChange } from '../kubeconfig/editor.ts';
export type { ContextSettings } from '../kubeconfig/edits.ts';
export type { EntryKind, KubeconfigChoice } from '../kubeconfig/load.ts';
export type { NewContext } from '../kubeconfig/new-entries.ts';
export type { PemItem } from '../kubeconfig/read.ts';
export type {
  ComponentName as Component,
  ComponentName,
  NodeRole,
} from '../kubernetes/components.ts';
export type { CredentialRole, NodeCredentialRole } from '../kubernetes/credentials.ts';
export type { AuthorityName, TrustDomain, UsualAuthority } from '../kubernetes/trust-domains.ts';
export type { IssuedCredential, RetiredCredential } from '../lifecycle/apply/credentials.ts';
export type { RevokedCertificate } from '../lifecycle/revocation/revoke-keys.ts';
export type { CertificateOptions, IssueResult } from '../lifecycle/issue/batch.ts';
export type { CredentialOptions } from '../lifecycle/issue/on-demand.ts';
export type { ImportedAuthority } from '../lifecycle/outside-ca/import.ts';
export type { RenewedCertificate, SkippedCertificate } from '../lifecycle/reissue/reissue.ts';
export type { ChangedFile } from '../cluster/draft.ts';
export type { CutOff } from '../lifecycle/rotate/cut-off.ts';
export type { RotationInProgress } from '../lifecycle/rotate/in-progress.ts';
export type { LiveOptions, ServerCheck } from '../lifecycle/rotate/live.ts';
export type { StageReached } from '../lifecycle/rotate/state.ts';
export type { StillTrusted } from '../lifecycle/rotate/still-trusted.ts';
export type { SavedRollout } from '../lifecycle/rotate/saved-rollout.ts';
export type { RotationKind, RotationStage, RotationStep } from '../lifecycle/rotate/state.ts';
export type { BootstrapTokenReport } from '../lifecycle/tokens/bootstrap.ts';
export type { NewUser } from '../lifecycle/users/add.ts';
export type { GrantOptions } from '../lifecycle/users/grants.ts';
export type { ApplyOptions, ApplyResult } from '../operations/apply.ts';
export type { KeyProtectionResult } from '../operations/ca/encrypt.ts';
export type { ImportOptions, ImportResult } from '../operations/ca/import.ts';
export type { RequestOptions } from '../operations/ca/request.ts';
export type { RevokeOptions, RevokeResult } from '../operations/ca/revoke.ts';
export type {
  CanIOptions,
  CanIResult,
  ListPermissionsOptions,
  Permissions,
} from '../operations/can-i.ts';
export type { CfsslOptions, CfsslResult } from '../operations/cfssl.ts';
export type { CfssljsonOptions, CfssljsonResult } from '../operations/cfssljson.ts';
export type { CredentialKubeconfigOptions } from '../operations/credential/kubeconfig.ts';
export type { DoctorOptions, DoctorReport } from '../operations/doctor.ts';
export type { CfsslExport, ExportCfsslOptions } from '../operations/export/cfssl.ts';
export type { ExportJwksOptions, JwksExport } from '../operations/export/jwks.ts';
export type { ExportNodeOptions } from '../operations/export/node.ts';
export type { ExportPkcs12Options, Pkcs12Export } from '../operations/export/pkcs12.ts';
export type { ExportSecretOptions, TlsSecret } from '../operations/export/secret.ts';
export type {
  ExportRenewTimerOptions,
  ExportSystemdOptions,
  SystemdExport,
  SystemdOutput,
} from '../operations/export/systemd.ts';
export type { FlagsOptions } from '../operations/flags.ts';
export type { HistoryReport } from '../operations/history.ts';
export type { InitOptions, NodeOptions } from '../operations/init.ts';
export type { InspectOptions, InspectReport } from '../operations/inspect.ts';
export type { SigningOptions } from '../operations/issue.ts';
export type { ExtractOptions, ExtractReport } from '../operations/kubeconfig/extract.ts';
export type { ContextSummary, ListKubeconfigOptions } from '../operations/kubeconfig/list.ts';
export type { RenewOptions, RenewResult } from '../operations/renew.ts';
export type {
  RotateCAOptions,
  RotateOptions,
  RotateResult,
  RotateServiceAccountOptions,
} from '../operations/rotate.ts';
export type { StatusOptions, StatusReport } from '../operations/status/status.ts';
export type { CreateBootstrapTokenOptions } from '../operations/token/bootstrap-create.ts';
export type {
  BootstrapTokenSummary,
  ListBootstrapTokensOptions,
} from '../operations/token/bootstrap-list.ts';
export type {
  CreateServiceAccountTokenOptions,
  ServiceAccountTokenReport,
} from '../operations/token/service-account-create.ts';
export type {
  TokenVerdict,
  VerifyTokenOptions,
} from '../operations/token/service-account-verify.ts';
export type {
  StaticTokenOptions,
  StaticTokenReport,
  StaticTokenSummary,
} from '../operations/token/static.ts';
export type { UndoOptions, UndoReport } from '../operations/undo.ts';
export type { AddUserOptions, AddUserResult } from '../operations/user/add.ts';
export type { UserList } from '../operations/user/list.ts';
export type { RemoveUserOptions, RemoveUserResult } from '../operations/user/remove.ts';
export type {
  AllowedSubject,
  CoveredCredential,
  WhoCanOptions,
  WhoCanResult,
} from '../operations/who-can.ts';
export type { WhoamiOptions, WhoamiResult } from '../operations/whoami.ts';
export type { IdentityOverrides } from '../profiles/overrides.ts';
export type { IssuerName } from '../profiles/schema.ts';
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
  StepDescription as StepWords,
} from '../rollout/model.ts';
export type { OutputOptions } from '../store/output.ts';
export type { RecordState } from '../store/record.ts';
export type { Abortable } from '../support/abort.ts';
export type { ErrorCode } from '../support/errors.ts';
export type { Progress } from '../support/progress.ts';
export type { BootstrapUsage } from '../tokens/bootstrap.ts';
export type { DiscoveryDocument, Jwks } from '../tokens/discovery.ts';
export type { ExecCredential } from '../tokens/exec-credential.ts';
export type { JwtProblem } from '../tokens/jwt.ts';
export type { Account } from '../tokens/password-file.ts';
export type { ChangeOptions } from '../transaction/change-cluster.ts';
export type {
  KubeconfigEditOptions,
  KubeconfigEditReport,
} from '../transaction/change-kubeconfig.ts';
export type { TreeOptions } from '../transaction/change-tree.ts';
export type { FolderChange } from '../transaction/folder-change.ts';
export type { HistoryOptions } from '../transaction/locate-history.ts';
export type { PathOptions } from '../transaction/paths.ts';
export type { ReachOptions } from '../transaction/reach.ts';
export type { CertificateSummary } from '../x509/certificate.ts';
export type { ExtensionSummary } from '../x509/extension-text.ts';
export type { Passphrase } from '../x509/key-files.ts';
export type { KeyAlgorithm } from '../x509/keys.ts';
