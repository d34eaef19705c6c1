import * as v from 'valibot';
import { mapping } from '../../../yaml/validate.ts';
import { builtInResources, splitResource } from '../../../kubernetes/api-resources.ts';
import { userFile } from '../../layout.ts';
import { parsePublicKey, parseRoleName, parseServiceAccount, parseUserName } from '../values.ts';
import {
  uniqueList,
  nonEmptyList,
  label,
  lifetime,
  list,
  optional,
  parsed,
  withDefault,
  required,
  text,
} from './fields.ts';

const roleName = parsed(parseRoleName);

/**
 * RBAC accepts any resource name, but only a plural name in the rule's API group grants anything.
 */
function findResourceProblem({ apiGroups, resources = [] }: RuleConfig): string | undefined {
  const isCore = (name: string): boolean =>
    builtInResources(name).some(({ group, resource }) => group === '' && resource === name);
  const names = apiGroups ? [] : resources.map((resource) => resource.split('/')[0]!);
  const unknownName = names.find((name) => name !== '*' && !isCore(name));
  if (unknownName === undefined) return undefined;
  const [known] = builtInResources(splitResource(unknownName).name);
  const advice = known
    ? `write apiGroups: ["${known.group}"] and resources: [${known.resource}]`
    : 'name its group in apiGroups';
  return `"${unknownName}" is not a plural name in the core API group\n${advice}`;
}

const ruleSchema = v.pipe(
  mapping({
    verbs: required('Such as get, list, watch, or "*".', nonEmptyList(text)),
    apiGroups: optional('Such as apps. Default: "", the core group.', nonEmptyList(v.string())),
    resources: optional('Plural names, such as pods or pods/log.', nonEmptyList(text)),
    resourceNames: optional('Only the objects of these names.', nonEmptyList(text)),
    nonResourceURLs: optional('Paths such as /metrics, in place of resources.', nonEmptyList(text)),
  }),
  v.check(
    ({ apiGroups, resources, resourceNames, nonResourceURLs }) =>
      nonResourceURLs ? !(apiGroups ?? resources ?? resourceNames) : resources !== undefined,
    'needs either resources or nonResourceURLs',
  ),
  v.check(
    (rule) => findResourceProblem(rule) === undefined,
    ({ input }) => findResourceProblem(input)!,
  ),
  v.transform(({ apiGroups, ...rule }) => ({
    apiGroups: apiGroups ?? (rule.resources && ['']),
    ...rule,
  })),
);

/** A rule of a Role or a ClusterRole. */
export interface RuleConfig {
  verbs: string[];
  apiGroups?: string[];
  resources?: string[];
  resourceNames?: string[];
  nonResourceURLs?: string[];
}

const scopeEntries = {
  namespace: optional('The namespace in which it holds.', label),
  clusterWide: withDefault('Holds in every namespace, and outside them.', v.boolean(), false),
};

const grantEntries = {
  role: optional('A Role of that namespace.', roleName),
  clusterRole: optional('A ClusterRole, such as view, edit or admin.', roleName),
  rules: optional('The rules of a role of its own.', nonEmptyList(ruleSchema)),
  ...scopeEntries,
};

/** A role and its scope. Without a `namespace`, it applies to the whole cluster. */
export interface GrantConfig {
  role?: string;
  clusterRole?: string;
  rules?: RuleConfig[];
  namespace?: string;
  clusterWide?: boolean;
}

function findGrantProblem(grant: GrantConfig): string | undefined {
  const { role, clusterRole, rules, namespace, clusterWide } = grant;
  if ([role, clusterRole, rules].filter(Boolean).length !== 1) {
    return 'needs exactly one of role, clusterRole and rules';
  }
  if (Boolean(namespace) === clusterWide) return 'needs either a namespace or "clusterWide: true"';
  if (role && clusterWide) return 'a Role holds in one namespace alone\nuse clusterRole';
  return namespace && rules?.some((rule) => rule.nonResourceURLs)
    ? 'nonResourceURLs lie in no namespace\nuse "clusterWide: true"'
    : undefined;
}

const validGrant = <T extends GrantConfig>(): v.CheckAction<T, v.ErrorMessage<v.CheckIssue<T>>> =>
  v.check(
    (grant) => findGrantProblem(grant) === undefined,
    ({ input }) => findGrantProblem(input)!,
  );

/**
 * Gives the same path for user names that differ only in letter case or Unicode form, as some file
 * systems do.
 */
export const caseInsensitiveUserFile = (name: string): string =>
  userFile(name.normalize().toLowerCase());

const impersonationSchema = mapping({
  user: required('The user to act as.', text),
  groups: withDefault('The groups to act in.', list(text), []),
});

export const userSchema = mapping({
  name: required('The user name, as Kubernetes sees it.', parsed(parseUserName)),
  groups: withDefault('The groups in the certificate.', list(text), []),
  expiry: optional("The certificate's lifetime. Default: the cluster's.", lifetime),
  namespace: optional('The namespace that a new kubeconfig starts in.', label),
  publicKey: optional('Of a key that the user keeps: PEM, or its base64.', parsed(parsePublicKey)),
  grants: withDefault(
    'What the user may do.',
    list(v.pipe(mapping(grantEntries), validGrant())),
    [],
  ),
  impersonate: withDefault(
    'Whom the user may act as. Each gets its RBAC and a kubeconfig.',
    uniqueList(impersonationSchema, ({ user }) => user.normalize().toLowerCase()),
    [],
  ),
});

export const rolesSchema = uniqueList(
  v.pipe(
    mapping({
      name: required('The name of the Role, or with clusterWide the ClusterRole.', roleName),
      rules: required('What it allows.', nonEmptyList(ruleSchema)),
      ...scopeEntries,
    }),
    validGrant(),
    v.check(
      ({ name, clusterWide }) =>
        !/^(system|kubeadm|pki):/.test(name) &&
        !(clusterWide && ['admin', 'cluster-admin', 'edit', 'view'].includes(name)),
      'would replace a built-in role\ngive it another name',
    ),
  ),
  ({ name, namespace }) => (namespace ? `${namespace}/${name}` : name),
);

export const bindingSchema = v.pipe(
  mapping({
    users: withDefault('User names, from any way of authenticating.', list(text), []),
    groups: withDefault('Group names.', list(text), []),
    serviceAccounts: withDefault('Each as NAMESPACE:NAME.', list(parsed(parseServiceAccount)), []),
    ...grantEntries,
  }),
  validGrant(),
  v.check(
    ({ users, groups, serviceAccounts }) =>
      users.length + groups.length + serviceAccounts.length > 0,
    'needs users, groups or serviceAccounts',
  ),
);
