import type { Authority } from '../../cluster/authorities.ts';
import type { Identity } from '../../profiles/identity.ts';
import { abridge } from '../../support/text.ts';
import { allowsUsage, type Certificate, isIssuedBy } from '../../x509/certificate.ts';
import { type NameAttribute, formatName } from '../../x509/name.ts';
import { formatSan } from '../../x509/san.ts';

/** Why `certificate` is not one for `identity` from `authority`, or `undefined` if it is. */
export function certificateDifference(
  certificate: Certificate,
  identity: Identity,
  authority: Pick<Authority, 'trusted'>,
): string | undefined {
  const isTrusted = authority.trusted.some((ca) => isIssuedBy(certificate, ca));
  return isTrusted
    ? identityDifference(certificate, identity)
    : `not signed by the ${identity.issuer} CA`;
}

export function identityDifference(
  certificate: Certificate,
  identity: Identity,
): string | undefined {
  if (!sameSubject(certificate.subject.attributes, identity.subject)) {
    return `the subject is now ${formatName({ attributes: identity.subject })}`;
  }
  // No profile can state an `other` name, so one that an adopted certificate has is no difference.
  const actualNames = new Set(
    certificate.sans
      .filter(({ type }) => type !== 'other')
      .map((san) => formatSan(san).toLowerCase()),
  );
  const wantedNames = new Set(identity.sans.map((san) => formatSan(san).toLowerCase()));
  const describeMissing = (these: Set<string>, those: Set<string>, verb: string): string[] => {
    const names = [...these].filter((name) => !those.has(name));
    return names.length > 0 ? [`${verb} ${abridge(names)}`] : [];
  };
  const changes = [
    ...describeMissing(wantedNames, actualNames, 'adds'),
    ...describeMissing(actualNames, wantedNames, 'drops'),
  ];
  if (changes.length > 0) return changes.join('; ');

  for (const usage of ['server auth', 'client auth'] as const) {
    const isWanted = identity.usages.includes(usage) || identity.usages.includes('any');
    if (isWanted && !allowsUsage(certificate, usage)) return `adds ${usage}`;
    if (!isWanted && certificate.extendedUsages?.includes(usage)) return `drops ${usage}`;
  }
  const missing = identity.extensions.find(
    ({ oid, value }) =>
      !certificate.extensions.some((own) => own.oid === oid && own.value.equals(value)),
  );
  return missing && `adds the extension ${missing.oid}`;
}

/** Ignores the order of attributes, since other issuers sort the groups. */
export function sameSubject(first: NameAttribute[], second: NameAttribute[]): boolean {
  const key = (attributes: NameAttribute[]): string =>
    JSON.stringify(attributes.map(({ type, value }) => [type, value]).sort());
  return key(first) === key(second);
}
