import { memoized } from '../support/memoized.ts';
import type { Certificate } from './certificate.ts';
import { type Chain, isSelfIssued } from './chain.ts';
import { decodeOid, Element, TAG, unlessMalformed } from './der.ts';
import { EXTENSION } from './extensions.ts';

// Certificate policies (RFC 5280, 6.1), which Go enforces since 1.24. Kubernetes asks for no
// particular policy, so it only matters whether any is left at the leaf.

const ANY_POLICY = '2.5.29.32.0';

interface PolicyRules {
  policies: string[];
  mappings: { from: string; to: string }[];
  /** How many more certificates may follow before each restriction starts. */
  requirePolicyAfter: number;
  inhibitMappingAfter: number;
  inhibitAnyAfter: number;
}

/** Throws a plain `Error` if they are malformed. */
export const readPolicyRules = memoized(({ extensions }: Certificate): PolicyRules => {
  const read = (wanted: string): Element | undefined => {
    const extension = extensions.find(({ oid }) => oid === wanted);
    return extension && new Element(extension.value);
  };
  const list = (oid: string): Element[] => read(oid)?.children() ?? [];
  const count = (field?: Element): number =>
    field ? Number.parseInt(field.text('hex'), 16) : Infinity;
  const constraint = (field: number): number =>
    count(list(EXTENSION.policyConstraints).find(({ tag }) => tag === TAG.implicit + field));

  const policies = list(EXTENSION.certificatePolicies).map((one) => decodeOid(one.children()[0]));
  if (new Set(policies).size < policies.length) throw new Error('it lists a policy twice');
  return {
    policies,
    mappings: list(EXTENSION.policyMappings)
      .map((pair) => pair.children())
      .map(([from, to]) => ({ from: decodeOid(from), to: decodeOid(to) })),
    requirePolicyAfter: constraint(0),
    inhibitMappingAfter: constraint(1),
    inhibitAnyAfter: count(read(EXTENSION.inhibitAnyPolicy)),
  };
});

export function meetsPolicyConstraints(chain: Chain): boolean {
  let expected = new Set([ANY_POLICY]);
  let [untilRequired, untilNoMapping, untilNoAny] = [Infinity, Infinity, Infinity];
  // What the trusted certificate says of policies does not count.
  for (const certificate of chain.slice(0, -1).reverse()) {
    const rules = unlessMalformed(() => readPolicyRules(certificate));
    if (!rules) return true;
    const isLeaf = certificate === chain[0];
    const isCounted = isLeaf || !isSelfIssued(certificate);
    const valid = rules.policies.flatMap((policy) => {
      if (policy === ANY_POLICY) return untilNoAny > 0 || !isCounted ? [...expected] : [];
      return expected.has(policy) || expected.has(ANY_POLICY) ? [policy] : [];
    });
    if (isLeaf) return valid.length > 0 || (untilRequired > 1 && rules.requirePolicyAfter > 0);

    const mayMap = untilNoMapping > 0;
    if (mayMap && rules.mappings.some(({ from, to }) => [from, to].includes(ANY_POLICY)))
      return false;
    expected = new Set(
      valid.flatMap((policy) => {
        const mapped = rules.mappings.filter(({ from }) => from === policy).map(({ to }) => to);
        return mapped.length === 0 ? [policy] : mayMap ? mapped : [];
      }),
    );
    const step = isCounted ? 1 : 0;
    untilRequired = Math.min(untilRequired - step, rules.requirePolicyAfter);
    untilNoMapping = Math.min(untilNoMapping - step, rules.inhibitMappingAfter);
    untilNoAny = Math.min(untilNoAny - step, rules.inhibitAnyAfter);
  }
  return true;
}
