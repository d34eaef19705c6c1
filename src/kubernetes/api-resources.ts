export interface ApiResource {
  group: string;
  resource: string;
  namespaced: boolean;
  shortNames: string[];
}

export const RESOURCE_VERBS: string[] = `get list watch create update patch delete deletecollection
  impersonate bind escalate approve sign attest use proxy`.split(/\s+/);

/** The resources of Kubernetes 1.34 by group, each as `plural[,short name...]`. */
const NAMESPACED: Record<string, string> = {
  '': `bindings configmaps,cm endpoints,ep events,ev limitranges,limits persistentvolumeclaims,pvc
    pods,po podtemplates replicationcontrollers,rc resourcequotas,quota secrets serviceaccounts,sa
    services,svc`,
  apps: 'controllerrevisions daemonsets,ds deployments,deploy replicasets,rs statefulsets,sts',
  'authorization.k8s.io': 'localsubjectaccessreviews',
  autoscaling: 'horizontalpodautoscalers,hpa',
  batch: 'cronjobs,cj jobs',
  'coordination.k8s.io': 'leases',
  'discovery.k8s.io': 'endpointslices',
  'events.k8s.io': 'events,ev',
  'networking.k8s.io': 'ingresses,ing networkpolicies,netpol',
  policy: 'poddisruptionbudgets,pdb',
  'rbac.authorization.k8s.io': 'rolebindings roles',
  'resource.k8s.io': 'resourceclaims resourceclaimtemplates',
  'storage.k8s.io': 'csistoragecapacities',
};
const CLUSTER_WIDE: Record<string, string> = {
  // Users and groups exist only as things to impersonate.
  '': 'componentstatuses,cs namespaces,ns nodes,no persistentvolumes,pv users groups',
  'admissionregistration.k8s.io': `mutatingwebhookconfigurations validatingadmissionpolicies
    validatingadmissionpolicybindings validatingwebhookconfigurations`,
  'apiextensions.k8s.io': 'customresourcedefinitions,crd,crds',
  'apiregistration.k8s.io': 'apiservices',
  'authentication.k8s.io': 'selfsubjectreviews tokenreviews uids userextras',
  'authorization.k8s.io': 'selfsubjectaccessreviews selfsubjectrulesreviews subjectaccessreviews',
  'certificates.k8s.io': 'certificatesigningrequests,csr signers',
  'flowcontrol.apiserver.k8s.io': 'flowschemas prioritylevelconfigurations',
  'networking.k8s.io': 'ingressclasses ipaddresses,ip servicecidrs',
  'node.k8s.io': 'runtimeclasses',
  'rbac.authorization.k8s.io': 'clusterrolebindings clusterroles',
  'resource.k8s.io': 'deviceclasses resourceslices',
  'scheduling.k8s.io': 'priorityclasses,pc',
  'storage.k8s.io':
    'csidrivers csinodes storageclasses,sc volumeattachments volumeattributesclasses,vac',
};

const singular = (plural: string): string =>
  plural.replace(/ies$/, 'y').replace(/(?<=ss|tus)es$|s$/, '');

const parseResourceTable = (table: Record<string, string>, namespaced: boolean): ApiResource[] =>
  Object.entries(table).flatMap(([group, entries]) =>
    entries.split(/\s+/).map((entry) => {
      const [resource, ...shortNames] = entry.split(',') as [string, ...string[]];
      return { group, resource, namespaced, shortNames };
    }),
  );

const API_RESOURCES = [
  ...parseResourceTable(NAMESPACED, true),
  ...parseResourceTable(CLUSTER_WIDE, false),
];

/** The built-in resources that go by `name`, in any group. */
export function builtInResources(name: string): ApiResource[] {
  return API_RESOURCES.filter(({ resource, shortNames }) =>
    [resource, singular(resource), ...shortNames].includes(name),
  );
}

/**
 * Splits `deployments.v1.apps` as kubectl does, and drops the version. A bare name has no `group`.
 */
export function splitResource(text: string): { name: string; group: string | undefined } {
  const [, name, group] = /^([^.]*)(?:\.(?:v\d+(?:(?:alpha|beta)\d+)?\.)?(.*))?$/s.exec(
    text.toLowerCase(),
  )!;
  return { name: name!, group };
}

/**
 * A custom resource's group has a dot. A group without one must be a built-in group that has
 * `name`.
 */
export function isMistypedGroup(name: string, group: string | undefined): boolean {
  const groups = builtInResources(name).map((known) => known.group);
  return groups.length > 0 && /^[^.*]+$/.test(group ?? '') && !groups.includes(group!);
}

/** Whether an API group can only come from an add-on. Such a group has a dot. */
export const isCustomGroup = (group: string): boolean =>
  group.includes('.') && !API_RESOURCES.some((known) => known.group === group);

/** The built-in resources that go by `name`, each as `plural.group`. */
export const qualifiedResourceNames = (name: string): string[] =>
  builtInResources(name).map(({ resource, group }) => (group ? `${resource}.${group}` : resource));
