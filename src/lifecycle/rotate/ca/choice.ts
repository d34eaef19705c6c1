import type { FoundCertificate } from '../../../inventory/model.ts';
import { keyOf, tokenKeys } from '../../../inventory/pairing.ts';
import { authoritiesOf, rolesOf } from '../../../inventory/roles.ts';
import {
  type AuthorityName,
  authorityNames,
  domainsServedBy,
  servesAs,
} from '../../../kubernetes/trust-domains.ts';
import { groupBy } from '../../../support/collections.ts';
import { PkiError } from '../../../support/errors.ts';
import { option, suggest } from '../../../support/wording.ts';
import { keyIdOf } from '../../reissue/issuance.ts';
import { homeOf, signsTokens } from '../../reissue/keys.ts';
import type { Reissue } from '../../reissue/reissue.ts';
import { casOf, isLive, type Tree } from '../../reissue/tree.ts';
import { isWaitingFile, type Rotation } from '../state.ts';

/** A CA that is to be replaced, with its roles. */
export interface Outgoing {
  ca: FoundCertificate;
  authorities: AuthorityName[];
}

/** The CAs that a rotation replaces: those of the cluster whose keys are available. */
export function chooseAuthorities(
  { tree, notes }: Reissue,
  issuer: AuthorityName | undefined,
): Outgoing[] {
  const hasFile = ({ copies }: FoundCertificate): boolean =>
    copies.some(
      (copy) =>
        copy === copy.holder.certificates[0] &&
        !copy.holder.embedded &&
        isLive(copy) &&
        tree.isAsked(copy.file) &&
        !isWaitingFile(copy.file.names[0]!),
    );
  const all = Array.from(
    groupBy(casOf(tree.inventory).filter(hasFile), ({ certificate }) =>
      keyIdOf(certificate),
    ).values(),
    (sameKeyCAs): Outgoing => ({
      ca: sameKeyCAs[0]!,
      authorities: authorityNames(domainsServedBy(...sameKeyCAs.flatMap(authoritiesOf))),
    }),
  );
  const hasKey = ({ ca }: Outgoing): boolean => keyOf(tree.inventory, ca).state !== 'absent';
  const known = all.filter(({ authorities }) => authorities.length > 0);
  // If no name or flag shows the roles, a CA that has a key is taken as the cluster CA.
  const candidates =
    known.length > 0
      ? known
      : all.filter(hasKey).map(({ ca }): Outgoing => ({ ca, authorities: ['cluster'] }));
  const wanted = candidates.filter(({ authorities }) => !issuer || servesAs(authorities, issuer));
  if (wanted.length === 0) {
    const what = issuer ? `no ${issuer} CA` : 'no CA';
    throw new PkiError('CA_MISSING', `${tree.paths.join(', ')}: holds ${what}`, {
      hint: 'name the folder that holds the CA and its key',
    });
  }

  const chosen = wanted.some(hasKey) ? wanted.filter(hasKey) : wanted;
  for (const each of wanted.filter((each) => !chosen.includes(each)))
    notes.push(`${homeOf(each.ca)}: not rotated, as its key is not at hand`);
  for (const { ca, authorities } of chosen) {
    const conflicting = chosen.find(
      (other) => other.ca !== ca && other.authorities.some((role) => servesAs(authorities, role)),
    );
    if (conflicting) {
      throw new PkiError(
        'AMBIGUOUS',
        `${homeOf(ca)} and ${homeOf(conflicting.ca)} are different CAs for one part`,
        {
          hint: `name the folders of one cluster only; to see where they disagree: ${suggest('doctor')}`,
        },
      );
    }
    if (issuer && authorities.some((name) => !name.startsWith(issuer)))
      notes.push(
        `${homeOf(ca)}: one CA serves as ${authorities.join(' and ')}, and is replaced as all`,
      );
  }
  return chosen;
}

export function refuseTokenKey(tree: Tree, ca: FoundCertificate): void {
  if (!signsTokens(tree, ca.certificate.publicKey)) return;
  throw new PkiError(
    'ROTATION_REFUSED',
    `${homeOf(ca)}: its key also signs service-account tokens, which a new CA would void`,
    {
      hint: `give them a key of their own first: ${suggest('rotate sa start')}, switch and finish`,
    },
  );
}

/** Whether these are a cluster's files, but nothing tells which key signs its tokens. */
export function hidesTokenKey({ inventory, clusterDir }: Tree): boolean {
  return (
    clusterDir === undefined &&
    tokenKeys(inventory).length === 0 &&
    inventory.certificates.some((found) =>
      rolesOf(found).some((role) => role !== 'user' && role !== 'server'),
    )
  );
}

/** In clusters built by hand, the cluster CA's key or the API server's often signs tokens too. */
export const mayVoidTokens = (tree: Tree, { keys }: Pick<Rotation, 'keys'>): boolean =>
  keys.some(({ authorities }) => servesAs(authorities, 'cluster')) && hidesTokenKey(tree);

/** Requires the user to confirm, once per rotation, that no replaced key signs tokens. */
export function vouchForTokenKey(tree: Tree, rotation: Rotation, force: boolean): Rotation {
  if (rotation.tokenKeyApart || !mayVoidTokens(tree, rotation)) return rotation;
  if (force) return { ...rotation, tokenKeyApart: true };
  throw new PkiError(
    'ROTATION_REFUSED',
    `${tree.paths.join(', ')}: nothing says which key signs service-account tokens, and replacing that key would void them all`,
    {
      hint: `see the API server's --service-account-signing-key-file. If that is a CA's or a certificate's key, first run: ${suggest('rotate sa start', '--key', 'FILE')}. If it is a key of its own, add ${option('force')}`,
    },
  );
}
