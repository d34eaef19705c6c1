import { formatDate } from '../support/duration.ts';
import { memoized } from '../support/memoized.ts';
import { allowsUsage, type Certificate } from './certificate.ts';
import { keyProblem, signatureProblem } from './chain-algorithms.ts';
import { criticalExtensionProblem, encodingProblem, serialProblem } from './chain-encoding.ts';
import { meetsPolicyConstraints } from './chain-policies.ts';
import { type Chain, isAuthority, mayBeCA } from './chain.ts';
import { forbiddenName } from './name-constraints.ts';
import type { San } from './san.ts';

// All chain validation is here. It follows crypto/x509 of Go 1.24 and 1.25, which build Kubernetes
// 1.34.

export type DefectCode =
  | 'serial'
  | 'encoding'
  | 'critical-extension'
  | 'key'
  | 'signature'
  | 'not-a-ca'
  | 'key-usage'
  | 'path-length'
  | 'extended-usage'
  | 'name-constraints'
  | 'policy'
  | 'expired'
  | 'not-yet-valid';

/** One reason for Go to refuse a chain. */
export interface Defect {
  code: DefectCode;
  /** The certificate at fault. For a constraint, it is the CA that sets it. */
  certificate: Certificate;
  /** The rest of a sentence that starts with that certificate, such as `is not a CA`. */
  problem: string;
}

export const TLS_USAGES = ['server auth', 'client auth'] as const;
export type TlsUsage = (typeof TLS_USAGES)[number];

export interface ChainUse {
  now: Date;
  /** The chain must allow every one of these. */
  usages: readonly TlsUsage[];
  /** Whether the last certificate is known to be in the verifier's trust file. */
  endsInTrustFile: boolean;
}

type Problems = Partial<Record<DefectCode, string | false | undefined>>;

function toDefects(certificate: Certificate, problems: Problems): Defect[] {
  return Object.entries(problems).flatMap(([code, problem]) =>
    problem ? { code: code as DefectCode, certificate, problem } : [],
  );
}

/**
 * Why Go cannot parse the certificate. Go then refuses the whole file or handshake that it is in.
 */
export const parsingDefects = memoized((certificate: Certificate): Defect[] =>
  toDefects(certificate, {
    serial: serialProblem(certificate),
    encoding: encodingProblem(certificate),
  }),
);

/** Why Go refuses the chain, from the leaf up. None if it accepts it. Checks no signature again. */
export function chainDefects(chain: Chain, use: ChainUse): Defect[] {
  const [leaf, ...cas] = chain as [Certificate, ...Certificate[]];
  const isItselfTrusted = cas.length === 0 && use.endsInTrustFile;
  return [
    ...memberDefects(leaf, use),
    ...toDefects(leaf, {
      key: keyProblem(leaf, 'handshake'),
      signature: !isItselfTrusted && signatureProblem(leaf, cas[0]),
      policy: !meetsPolicyConstraints(chain) && 'lacks a certificate policy that its chain demands',
    }),
    ...authorityDefects(cas, leaf.sans, use),
  ];
}

/** Why Go would refuse any certificate for `names` below these CAs, the signing one first. */
export function authorityDefects(cas: Chain, names: readonly San[], use: ChainUse): Defect[] {
  return cas.flatMap((ca, casBelow) => {
    const issuer = cas[casBelow + 1];
    const isValidTop = use.endsInTrustFile ? mayBeCA : isAuthority;
    const isCA = issuer ? ca.isCA : isValidTop(ca);
    const { keyUsages = [], pathLength = Infinity } = ca;
    const namesBelow = [...names, ...cas.slice(0, casBelow).flatMap(({ sans }) => sans)];
    return [
      ...toDefects(ca, {
        'not-a-ca': !isCA && 'is not a CA: it needs version 3 and basicConstraints CA:TRUE',
        'key-usage':
          keyUsages.length > 0 &&
          !keyUsages.includes('cert sign') &&
          'may not sign certificates: it lacks the key usage keyCertSign',
        'path-length':
          casBelow > pathLength && `has path length ${pathLength}, too short for the CAs below it`,
        key: signingKeyProblem(ca),
        // No one checks the signature on the certificate that is trusted.
        signature: issuer && signatureProblem(ca, issuer),
      }),
      ...memberDefects(ca, use),
      ...nameDefects([ca], namesBelow),
    ];
  });
}

/** For each of `cas` whose name constraints forbid one of `names`, that defect. */
export function nameDefects(cas: Chain, names: readonly San[]): Defect[] {
  return cas.flatMap((certificate) => {
    const name = forbiddenName(certificate, names);
    if (!name) return [];
    const problem = `has name constraints that forbid ${name.value}`;
    return { code: 'name-constraints', certificate, problem };
  });
}

const signingKeyProblem = memoized((ca: Certificate) => keyProblem(ca, 'certificates'));

const intrinsicDefects = memoized((certificate: Certificate): Defect[] => [
  ...parsingDefects(certificate),
  ...toDefects(certificate, { 'critical-extension': criticalExtensionProblem(certificate) }),
]);

/** The checks that apply to every certificate in a chain, the root included. */
function memberDefects(certificate: Certificate, { now, usages }: ChainUse): Defect[] {
  const { notBefore, notAfter } = certificate;
  const missingUsage = usages.find((usage) => !allowsUsage(certificate, usage));
  return [
    ...intrinsicDefects(certificate),
    ...toDefects(certificate, {
      'extended-usage':
        missingUsage && `has an extended key usage that leaves out "${missingUsage}"`,
      expired: now > notAfter && `expired on ${formatDate(notAfter)}`,
      'not-yet-valid': now < notBefore && `is not valid before ${formatDate(notBefore)}`,
    }),
  ];
}

/** Go needs only one good chain, so the one with the fewest defects counts. */
export function bestChain<T>(
  chains: readonly T[],
  findDefects: (chain: T) => Defect[],
): { chain: T; defects: Defect[] } {
  return chains
    .map((chain) => ({ chain, defects: findDefects(chain) }))
    .reduce((best, next) => (next.defects.length < best.defects.length ? next : best));
}

/** The TLS usages that an extended key usage lists by name. */
export const statedUsages = (extendedUsages: readonly string[] = []): TlsUsage[] =>
  TLS_USAGES.filter((usage) => extendedUsages.includes(usage));
