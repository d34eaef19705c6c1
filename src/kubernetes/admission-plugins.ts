import { PkiError } from '../support/errors.ts';
import { didYouMean } from '../support/did-you-mean.ts';

/** The admission plugins of Kubernetes 1.34. */
export const ADMISSION_PLUGINS: string[] = `AlwaysAdmit AlwaysDeny AlwaysPullImages
  CertificateApproval CertificateSigning CertificateSubjectRestriction ClusterTrustBundleAttest
  DefaultIngressClass DefaultStorageClass DefaultTolerationSeconds DenyServiceExternalIPs
  EventRateLimit ExtendedResourceToleration ImagePolicyWebhook LimitPodHardAntiAffinityTopology
  LimitRanger MutatingAdmissionPolicy MutatingAdmissionWebhook NamespaceAutoProvision
  NamespaceExists NamespaceLifecycle NodeRestriction OwnerReferencesPermissionEnforcement
  PersistentVolumeClaimResize PodNodeSelector PodSecurity PodTolerationRestriction
  PodTopologyLabels Priority ResourceQuota RuntimeClass ServiceAccount StorageObjectInUseProtection
  TaintNodesByCondition ValidatingAdmissionPolicy ValidatingAdmissionWebhook`.split(/\s+/);

const POD_SECURITY = 'PodSecurity, which is on by default: give each namespace a podSecurity level';

/** Plugins with which the API server no longer starts, and what does their job now. */
export const REMOVED_PLUGINS: Record<string, string> = {
  DenyEscalatingExec: `RBAC on pods/exec, and ${POD_SECURITY}`,
  DenyExecOnPrivileged: `RBAC on pods/exec, and ${POD_SECURITY}`,
  GenericAdmissionWebhook: 'ValidatingAdmissionWebhook, which is on by default',
  Initializers: 'MutatingAdmissionWebhook, which is on by default',
  InitialResources: 'LimitRanger, which is on by default: give the namespace a limitRange',
  PersistentVolumeLabel: "the CSI driver's own topology labels",
  PodPreset: 'MutatingAdmissionWebhook, which is on by default',
  PodSecurityPolicy: POD_SECURITY,
  PVCProtection: 'StorageObjectInUseProtection, which is on by default',
  SecurityContextDeny: POD_SECURITY,
};

export function parsePlugin(text: string): string {
  const matchesText = (name: string): boolean => name.toLowerCase() === text.trim().toLowerCase();
  const plugin = ADMISSION_PLUGINS.find(matchesText);
  if (plugin) return plugin;
  const removed = Object.keys(REMOVED_PLUGINS).find(matchesText);
  if (removed) {
    throw new PkiError('INVALID_CONFIG', `${removed} was removed from Kubernetes`, {
      hint: `its successor is ${REMOVED_PLUGINS[removed]}`,
    });
  }
  throw new PkiError('INVALID_CONFIG', `unknown admission plugin "${text}"`, {
    hint: text.includes(',')
      ? 'write several as a list: [A, B]'
      : didYouMean(text, ADMISSION_PLUGINS),
  });
}
