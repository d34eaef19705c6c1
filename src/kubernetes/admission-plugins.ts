import { PkiError } from '../support/errors.ts';
import { didYouMean } from '../support/did-you-mean.ts';
import type { Version } from './versions.ts';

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
export const REMOVED_PLUGINS: Record<string, { since: Version; successor: string }> = {
  DenyEscalatingExec: { since: '1.21', successor: `RBAC on pods/exec, and ${POD_SECURITY}` },
  DenyExecOnPrivileged: { since: '1.21', successor: `RBAC on pods/exec, and ${POD_SECURITY}` },
  GenericAdmissionWebhook: {
    since: '1.9',
    successor: 'ValidatingAdmissionWebhook, which is on by default',
  },
  Initializers: { since: '1.14', successor: 'MutatingAdmissionWebhook, which is on by default' },
  InitialResources: {
    since: '1.11',
    successor: 'LimitRanger, which is on by default: give the namespace a limitRange',
  },
  PersistentVolumeLabel: { since: '1.31', successor: "the CSI driver's own topology labels" },
  PodPreset: { since: '1.20', successor: 'MutatingAdmissionWebhook, which is on by default' },
  PodSecurityPolicy: { since: '1.25', successor: POD_SECURITY },
  PVCProtection: {
    since: '1.10',
    successor: 'StorageObjectInUseProtection, which is on by default',
  },
  SecurityContextDeny: { since: '1.30', successor: POD_SECURITY },
};

export function parsePlugin(text: string): string {
  const matchesText = (name: string): boolean => name.toLowerCase() === text.trim().toLowerCase();
  const plugin = ADMISSION_PLUGINS.find(matchesText);
  if (plugin) return plugin;
  const removed = Object.keys(REMOVED_PLUGINS).find(matchesText);
  if (removed) {
    throw new PkiError('INVALID_CONFIG', `${removed} was removed from Kubernetes`, {
      hint: `its successor is ${REMOVED_PLUGINS[removed]!.successor}`,
    });
  }
  throw new PkiError('INVALID_CONFIG', `unknown admission plugin "${text}"`, {
    hint: text.includes(',')
      ? 'write several as a list: [A, B]'
      : didYouMean(text, ADMISSION_PLUGINS),
  });
}
