import { at, PkiError } from '../support/errors.ts';
import { option } from '../support/wording.ts';
import { invalidValueError } from '../yaml/validate.ts';
import type { Usage } from '../x509/extensions.ts';
import type { NameAttribute } from '../x509/name.ts';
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
  const added = at(option('sans'), () => parseSans(overrides.sans ?? []));
  const { cn = isNamedByHost(profile) ? added[0]?.value : undefined, groups = [] } = overrides;
  checkFlags(profile, placeholders, cn, groups);

  const identity = resolveIdentity(cn === undefined ? profile : { ...profile, CN: undefined }, {
    ...NO_HOSTS,
    ...placeholders,
    ...(cn && { user: cn }),
    groups: [],
  });
  if (profile.ca && !identity.isCA) {
    const hint = 'to issue one, add "usages": ["cert sign", "crl sign"]';
    throw invalidValueError('INVALID_PROFILE', profile.source, ['ca'], 'describes a CA', hint);
  }

  const subject = overriddenSubject(identity.subject, cn, groups);
  const sans = [
    ...identity.sans,
    ...added.filter(({ value }) => !identity.sans.some((san) => san.value === value)),
  ];
  const usages = profile.usages ? identity.usages : defaultUsages(sans);
  if (sans.length === 0 && (subject.length === 0 || isServerOnly(usages))) {
    throw new PkiError('USAGE', 'the certificate would name no host and no user', {
      hint: `give ${option('sans', 'HOST')} for a server, or ${option('cn', 'NAME')} for a client`,
    });
  }
  return { ...identity, subject, sans, usages };
}

const isServerOnly = (usages: Usage[]): boolean =>
  usages.includes('server auth') && !usages.includes('client auth') && !usages.includes('any');

/** A server-only certificate names no user, so its first host can be its CN. */
const isNamedByHost = ({ CN, usages = [] }: Profile): boolean =>
  CN === '${user}' && isServerOnly(usages);

function checkFlags(
  profile: Profile,
  placeholders: Placeholders,
  cn: string | undefined,
  groups: string[],
): void {
  if (cn === '' || groups.includes(''))
    throw new PkiError('INVALID_NAME', 'a user or group name is empty');
  const ownName = cn === undefined ? (profile.CN ?? '') : '';
  if (ownName.includes('${user}'))
    throw new PkiError(
      'USAGE',
      `this profile needs ${isNamedByHost(profile) ? option('sans', 'HOST') : option('cn', 'NAME')}`,
    );
  if (!placeholders.node && [ownName, ...profile.hosts].some((text) => text.includes('${node}')))
    throw new PkiError('USAGE', `this profile needs ${option('node', 'NAME')}`);
}

function overriddenSubject(
  subject: NameAttribute[],
  cn: string | undefined,
  groups: string[],
): NameAttribute[] {
  if (cn === undefined && groups.length === 0) return subject;
  return [
    ...subject.filter(({ type }) => type !== 'CN' && (type !== 'O' || groups.length === 0)),
    ...groups.map((value) => ({ type: 'O', value })),
    ...(cn === undefined
      ? subject.filter(({ type }) => type === 'CN')
      : [{ type: 'CN', value: cn }]),
  ];
}
