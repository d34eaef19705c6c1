/** The user that the API server sees behind a request, as in a SelfSubjectReview. */
export interface UserInfo {
  username: string;
  uid?: string;
  groups: string[];
  extra?: Record<string, string[]>;
}

/** A request for an API object. A field that does not apply is `''`, and so is the core group. */
export interface ResourceRequest {
  verb: string;
  group: string;
  resource: string;
  subresource: string;
  name: string;
  namespace: string;
}

/** A request for a path that is no API object, such as `/healthz`. */
export interface PathRequest {
  verb: string;
  path: string;
}

export type AccessRequest = ResourceRequest | PathRequest;

/** Whom a grant is for. The name `*` is every node, or every service account of a namespace. */
export interface Subject {
  kind: 'User' | 'Group' | 'ServiceAccount' | 'Node';
  name: string;
  namespace?: string;
  /** A group that the user must also be in. Only ABAC can ask for both. */
  inGroup?: string;
}

/** An RBAC rule. */
export interface AccessRule {
  verbs: string[];
  apiGroups: string[];
  resources: string[];
  resourceNames: string[];
  nonResourceURLs: string[];
}

/** One way in which a subject is, or may be, allowed a request. */
export interface Grant {
  subject: Subject;
  answer: 'yes' | 'unknown';
  /** What allows the request, or which information is missing. */
  reason: string;
  /** The file, and in YAML the line, of the binding or policy. */
  place?: string;
  rule?: AccessRule;
  /** The release of Kubernetes, if the grant rests on its built-in roles or bindings as pki has them. */
  builtInVersion?: string;
  /** What to supply for a definite answer. */
  hint?: string;
}

/** Asks which grants apply to one request, or to all requests in a namespace. */
export interface Question {
  /** The namespace whose RoleBindings count; `''` for none. */
  namespace: string;
  /** Absent when the question is for everything that may be done. */
  request?: AccessRequest;
}

export const MASTERS = 'system:masters';
export const AUTHENTICATED = 'system:authenticated';
export const UNAUTHENTICATED = 'system:unauthenticated';
export const ANONYMOUS = 'system:anonymous';
export const SERVICE_ACCOUNTS = 'system:serviceaccounts';

/** Prints the whole of a cluster's RBAC. */
export const GET_RBAC_COMMAND =
  'kubectl get roles,rolebindings,clusterroles,clusterrolebindings -A -o json';
