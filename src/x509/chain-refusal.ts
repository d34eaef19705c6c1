import { type ErrorCode, PkiError } from '../support/errors.ts';
import { suggest } from '../support/wording.ts';
import type { Certificate } from './certificate.ts';
import {
  authorityDefects,
  type ChainUse,
  type Defect,
  type DefectCode,
  nameDefects,
  statedUsages,
} from './chain-defects.ts';
import type { Chain } from './chain.ts';
import { formatName } from './name.ts';

// Turns the validator's defects into the errors of the commands that sign.

function refusalFor(code: DefectCode): [code: ErrorCode, hint?: string] {
  switch (code) {
    case 'expired':
      return ['CA_EXPIRED', `extend the CA on its own key: ${suggest('renew', '--include-ca')}`];
    case 'not-yet-valid':
      return ['CA_INVALID', "check this machine's clock"];
    case 'name-constraints':
      return [
        'ISSUANCE_REFUSED',
        'have that CA permit the name, or take the name out of cluster.yaml or its profile',
      ];
    default:
      return ['CA_INVALID'];
  }
}

export const describeDefect = ({ certificate, problem }: Defect): string =>
  `"${formatName(certificate.subject)}" ${problem}`;

/** Throws for the first of a CA's defects, if it has any. `prefix` goes before the CA's name. */
export function refuseDefects([defect]: readonly Defect[], prefix: string = ''): void {
  if (!defect) return;
  const [code, hint] = refusalFor(defect.code);
  throw new PkiError(code, prefix + describeDefect(defect), { hint });
}

/** The names and usages that a certificate will have once it is signed. */
export type IntendedUse = Pick<Certificate, 'sans' | 'extendedUsages'>;

/** Why a certificate with these claims would be of no use at all below `cas`. */
export function issuanceDefects(
  cas: Chain,
  { sans, extendedUsages }: IntendedUse,
  use: Omit<ChainUse, 'usages'>,
): Defect[] {
  const judge = (usages: ChainUse['usages']): Defect[] =>
    authorityDefects(cas, sans, { ...use, usages });
  const [first, second] = statedUsages(extendedUsages);
  const defects = judge(first ? [first] : []);
  // A certificate for both server and client use is still useful if its CA allows one of them.
  return defects.length > 0 && second && judge([second]).length === 0 ? [] : defects;
}

/** The check before every signature. The first of `cas` signs. */
export function checkIssuance(
  cas: Chain,
  claims: IntendedUse,
  { now, isSignerTrusted }: { now: Date; isSignerTrusted: boolean },
): void {
  if (!isSignerTrusted)
    return refuseDefects(issuanceDefects(cas, claims, { now, endsInTrustFile: false }));
  const defects = issuanceDefects(cas.slice(0, 1), claims, { now, endsInTrustFile: true });
  refuseDefects([
    // A slow clock must not stop a cluster's own CA: what it signs works from its first day on.
    ...defects.filter(({ code }) => code !== 'not-yet-valid'),
    // Go stops at the CA that it trusts, but OpenSSL applies name constraints up to the root.
    ...nameDefects(cas.slice(1), claims.sans),
  ]);
}
