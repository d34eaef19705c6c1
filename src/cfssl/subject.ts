import { groupBy } from '../support/collections.ts';
import { type NameAttribute, buildGroupedName, type Name } from '../x509/name.ts';

const LISTS = ['C', 'ST', 'L', 'street', 'postalCode', 'O', 'OU'];
const SINGLES = ['CN', 'serialNumber'];

/**
 * Encodes a name exactly as Go does: in Go's order, with all values of a type sorted in one RDN. A
 * CA that is recreated from its old key and CSR file must match the issuer name in the certificates
 * that cfssl signed before.
 */
export function buildGoName(attributes: readonly NameAttribute[]): Name {
  const byType = groupBy(attributes, ({ type }) => type);
  const others = attributes.filter(({ type }) => !LISTS.includes(type) && !SINGLES.includes(type));
  const rdns = [
    ...LISTS.map((type) => byType.get(type) ?? []),
    ...SINGLES.map((type) => byType.get(type)?.slice(-1) ?? []),
    ...others.map((attribute) => [attribute]),
  ];
  return buildGroupedName(rdns.filter((rdn) => rdn.length > 0));
}

/** Each type that `overrides` has replaces all of that type in `base`. */
export function overrideAttributes(
  base: readonly NameAttribute[],
  overrides: readonly NameAttribute[],
): NameAttribute[] {
  const replaced = new Set(overrides.map(({ type }) => type));
  return [...base.filter(({ type }) => !replaced.has(type)), ...overrides];
}
