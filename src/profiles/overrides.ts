import { at, PkiError } from '../support/errors.ts';
import { invalid } from '../support/validate.ts';
import type { Attribute } from '../x509/name.ts';
import { parseSans } from '../x509/san.ts';
import { defaultUsages, type Identity, type Placeholders, resolveIdentity } from './identity.ts';
import type { Profile } from './load.ts';

export interface IdentityOverrides {
  /** Replaces the profile's CN: the Kubernetes user. */
  cn?: string;
  /** Replace the profile's O values: the Kubernetes groups. */
  groups?: string[];
  /** Host names, addresses, e-mail addresses or URIs, beside the profile's. */
  sans?: string[];
}

const NO_HOSTS = { addresses: [], nodeSANs: [], extraSANs: [] };

/** A profile's identity, as the flags of `pki issue` change it. */
export function overriddenIdentity(
  profile: Profile,
  placeholders: Placeholders,
  overrides: IdentityOverrides,
): Identity {
  const { cn, groups = [] } = overrides;
  if (cn === '' || groups.includes(''))
    throw new PkiError('INVALID_NAME', 'a user or group name is empty');
  if (cn === undefined && profile.CN?.includes('${user}'))
    throw new PkiError('USAGE', 'this profile needs --cn NAME');
  if (
    !placeholders.node &&
    [cn ?? profile.CN, ...profile.hosts].some((text) => text?.includes('${node}'))
  ) {
    throw new PkiError('USAGE', 'this profile needs --node NAME');
  }
  const bare = cn === undefined ? profile : { ...profile, CN: undefined };
  const identity = resolveIdentity(bare, {
    ...NO_HOSTS,
    ...placeholders,
    ...(cn && { user: cn }),
    groups: [],
  });
  if (profile.ca && !identity.isCA) {
    throw invalid(
      'INVALID_PROFILE',
      profile.source,
      ['ca'],
      'describes a CA',
      'to issue one, add "usages": ["cert sign", "crl sign"]',
    );
  }

  const subject: Attribute[] = [
    ...identity.subject.filter(
      ({ type }) => type !== 'CN' && (type !== 'O' || groups.length === 0),
    ),
    ...groups.map((value) => ({ type: 'O', value })),
    ...(cn === undefined
      ? identity.subject.filter(({ type }) => type === 'CN')
      : [{ type: 'CN', value: cn }]),
  ];
  const added = at('--san', () => parseSans(overrides.sans ?? []));
  const sans = [
    ...identity.sans,
    ...added.filter(({ value }) => !identity.sans.some((san) => san.value === value)),
  ];
  const usages = profile.usages ? identity.usages : defaultUsages(sans);
  if (
    sans.length === 0 &&
    (subject.length === 0 || (usages.includes('server auth') && !usages.includes('client auth')))
  ) {
    throw new PkiError('USAGE', 'the certificate would name no host and no user', {
      hint: 'give --san HOST for a server, or --cn NAME for a client',
    });
  }
  return {
    ...identity,
    subject: cn === undefined && groups.length === 0 ? identity.subject : subject,
    sans,
    usages,
  };
}
