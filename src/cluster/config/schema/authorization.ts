import * as v from 'valibot';
import { mapping } from '../../../yaml/validate.ts';
import {
  choice,
  uniqueList,
  duration,
  nonEmptyList,
  optional,
  text,
  webhookEntries,
} from './fields.ts';

const AUTHORIZERS = ['Node', 'RBAC', 'ABAC', 'Webhook'] as const;
type Authorizer = (typeof AUTHORIZERS)[number];

const policySchema = v.pipe(
  mapping({
    user: optional('The user, or "*" for all who are authenticated.', text),
    group: optional('The group. With a user, both must match.', text),
    readonly: optional('Only get, list and watch.', v.boolean()),
    apiGroup: optional('Or "*". Default: the core group.', v.string()),
    namespace: optional('Or "*". Default: only what lies in no namespace.', text),
    resource: optional('A plural name, or "*".', text),
    nonResourcePath: optional('A path, which may end in "*".', text),
  }),
  v.check(({ user, group }) => Boolean(user ?? group), 'needs a user or a group'),
  v.check(
    ({ resource, nonResourcePath }) => Boolean(resource ?? nonResourcePath),
    'needs a resource or a nonResourcePath',
  ),
);

const settingsSchema = mapping({
  order: optional(
    'The order in which the authorizers are asked. Default: Node, RBAC, ABAC, Webhook.',
    uniqueList(choice(AUTHORIZERS), (name) => name),
  ),
  abac: optional('The lines of an ABAC policy file.', nonEmptyList(policySchema)),
  webhook: optional(
    'A server that allows or denies requests.',
    mapping({
      ...webhookEntries,
      authorizedTTL: optional('How long a yes is kept. Default: 5m.', duration),
      unauthorizedTTL: optional('How long a no is kept. Default: 30s.', duration),
    }),
  ),
});

function enabledAuthorizers({ abac, webhook }: v.InferOutput<typeof settingsSchema>): Authorizer[] {
  return AUTHORIZERS.filter(
    (name) => ({ Node: true, RBAC: true, ABAC: abac, Webhook: webhook })[name],
  );
}

export const authorizationSchema = v.pipe(
  settingsSchema,
  v.check(
    (settings) =>
      String((settings.order ?? enabledAuthorizers(settings)).toSorted()) ===
      String(enabledAuthorizers(settings).sort()),
    ({ input }) =>
      `order must name exactly ${enabledAuthorizers(input).join(', ')}\nNode and RBAC are always on; ABAC and Webhook need the keys abac and webhook`,
  ),
  v.transform((settings) => ({
    ...settings,
    order: settings.order ?? enabledAuthorizers(settings),
  })),
);
