import * as v from 'valibot';
import { mapping } from '../../../yaml/validate.ts';
import {
  choice,
  uniqueList,
  duration,
  nonEmptyList,
  list,
  objectName,
  optional,
  withDefault,
  required,
  text,
  certificateAuthorityField,
  url,
  urlPath,
  webhookEntries,
} from './fields.ts';

const oidcSchema = mapping({
  issuer: required('Exactly as in the iss claim.', url),
  audiences: required('The client IDs, one of which a token must name.', nonEmptyList(text)),
  certificateAuthority: certificateAuthorityField('system'),
  discoveryURL: optional('Of the discovery document, if not under the issuer.', url),
  usernameClaim: withDefault('The claim that holds the user name.', text, 'sub'),
  usernamePrefix: optional('Put before each user name. Default: "oidc:".', v.string()),
  groupsClaim: optional('The claim that holds the groups.', text),
  groupsPrefix: optional('Put before each group. Default: as usernamePrefix.', v.string()),
  requiredClaims: withDefault(
    'Claims that must have these values.',
    v.record(v.string(), v.string()),
    {},
  ),
});
export type OidcConfig = v.InferOutput<typeof oidcSchema>;

export const authenticationSchema = v.pipe(
  mapping({
    anonymous: withDefault(
      'Who may call with no credential: minimal is the health endpoints and cluster-info.',
      choice(['minimal', 'all', 'none']),
      'minimal',
    ),
    anonymousPaths: withDefault('Further paths for "anonymous: minimal".', list(urlPath), []),
    bootstrapTokens: withDefault('Accept the tokens of pki token bootstrap.', v.boolean(), true),
    oidc: withDefault(
      'OpenID Connect providers.',
      v.pipe(
        uniqueList(oidcSchema, ({ issuer }) => issuer),
        v.check(
          (all) => all.length < 2 || all.every((one) => one.usernamePrefix !== undefined),
          "with several providers, each needs a usernamePrefix\nelse one could pass for another's users",
        ),
      ),
      [],
    ),
    webhook: optional(
      'A server that judges bearer tokens.',
      mapping({
        ...webhookEntries,
        cacheTTL: optional('How long an answer is kept. Default: 2m.', duration),
      }),
    ),
    proxies: withDefault(
      'Authenticating proxies. Each gets a client certificate, and may speak for anyone.',
      uniqueList(objectName, (name) => name),
      [],
    ),
  }),
  v.check(
    ({ anonymous, anonymousPaths }) => anonymous === 'minimal' || anonymousPaths.length === 0,
    'anonymousPaths goes only with "anonymous: minimal"',
  ),
);
