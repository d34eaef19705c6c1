import { hasExternalTokenSigner } from '../../../inventory/components/settings.ts';
import type { FoundCertificate } from '../../../inventory/model.ts';
import { findPrivateKey, tokenKeys } from '../../../inventory/pairing.ts';
import { findAuthorityNames, certificateRoles } from '../../../inventory/roles.ts';
import {
  type AuthorityName,
  authorityNames,
  domainsServedBy,
  servesAs,
} from '../../../kubernetes/trust-domains.ts';
import { groupBy } from '../../../support/collections.ts';
import { PkiError } from '../../../support/errors.ts';
import { option, suggest } from '../../../support/wording.ts';
import { certificateKeyId } from '../../reissue/record-events.ts';
import { primaryPath, signsTokens } from '../../reissue/keys.ts';
import type { Reissue } from '../../reissue/reissue.ts';
import { listCAs, isActiveCopy, type Tree } from '../../reissue/tree.ts';
import { isSignerFile, isStandbyFile, type Rotation } from '../state.ts';

/** A CA that is to be replaced, with its roles. */
export interface OutgoingCA {
  ca: FoundCertificate;
  authorities: AuthorityName[];
}

/** The CAs that a rotation replaces: those of the cluster whose keys are available. */
export function chooseAuthorities(
  { tree, notes }: Reissue,
  issuer: AuthorityName | undefined,
): OutgoingCA[] {
  const hasFile = ({ copies }: FoundCertificate): boolean =>
    copies.some(
      (copy) =>
        copy === copy.container.certificates[0] &&
        !copy.container.embedded &&
        isActiveCopy(copy) &&
        tree.isSelected(copy.file) &&
        !isSignerFile(copy.file.names[0]!) &&
        !isStandbyFile(copy.file.names[0]!),
    );
  const all = Array.from(
    groupBy(listCAs(tree.inventory).filter(hasFile), ({ certificate }) =>
      certificateKeyId(certificate),
    ).values(),
    (sameKeyCAs): OutgoingCA => ({
      ca: sameKeyCAs[0]!,
      authorities: authorityNames(domainsServedBy(...sameKeyCAs.flatMap(findAuthorityNames))),
    }),
  );
  const hasKey = ({ ca }: OutgoingCA): boolean =>
    findPrivateKey(tree.inventory, ca).state !== 'absent';
  const known = all.filter(({ authorities }) => authorities.length > 0);
  // If no name or flag shows the roles, a CA that has a key is taken as the cluster CA.
  const candidates =
    known.length > 0
      ? known
      : all.filter(hasKey).map(({ ca }): OutgoingCA => ({ ca, authorities: ['cluster'] }));
  const wanted = candidates.filter(({ authorities }) => !issuer || servesAs(authorities, issuer));
  if (wanted.length === 0) {
    const what = issuer ? `no ${issuer} CA` : 'no CA';
    throw new PkiError('CA_MISSING', `${tree.paths.join(', ')}: holds ${what}`, {
      hint: 'name the folder that holds the CA and its key',
    });
  }

  const chosen = wanted.some(hasKey) ? wanted.filter(hasKey) : wanted;
  for (const each of wanted.filter((each) => !chosen.includes(each)))
    notes.push(`${primaryPath(each.ca)}: not rotated, as its key is not at hand`);
  for (const { ca, authorities } of chosen) {
    const conflicting = chosen.find(
      (other) => other.ca !== ca && other.authorities.some((role) => servesAs(authorities, role)),
    );
    if (conflicting) {
      throw new PkiError(
        'AMBIGUOUS',
        `${primaryPath(ca)} and ${primaryPath(conflicting.ca)} are different CAs for one part`,
        {
          hint: `name the folders of one cluster only; to see where they disagree: ${suggest('doctor')}`,
        },
      );
    }
    if (issuer && authorities.some((name) => !name.startsWith(issuer)))
      notes.push(
        `${primaryPath(ca)}: one CA serves as ${authorities.join(' and ')}, and is replaced as all`,
      );
  }
  return chosen;
}

export function refuseIfSignsTokens(tree: Tree, ca: FoundCertificate): void {
  if (!signsTokens(tree, ca.certificate.publicKey)) return;
  throw new PkiError(
    'ROTATION_REFUSED',
    `${primaryPath(ca)}: its key also signs service-account tokens, which a new CA would void`,
    {
      hint: `give them a key of their own first: ${suggest('rotate sa start')}, switch and finish`,
    },
  );
}

/** Whether these are a cluster's files, but nothing tells which key signs its tokens. */
export function isTokenKeyUnknown({ inventory, clusterDir }: Tree): boolean {
  return (
    clusterDir === undefined &&
    tokenKeys(inventory).length === 0 &&
    inventory.certificates.some((found) =>
      certificateRoles(found).some((role) => role !== 'user' && role !== 'server'),
    )
  );
}

/** In clusters built by hand, the cluster CA's key or the API server's often signs tokens too. */
export const mayInvalidateTokens = (tree: Tree, { keys }: Pick<Rotation, 'keys'>): boolean =>
  keys.some(({ authorities }) => servesAs(authorities, 'cluster')) &&
  isTokenKeyUnknown(tree) &&
  !hasExternalTokenSigner(tree.inventory);

/** Requires the user to confirm, once per rotation, that no replaced key signs tokens. */
export function confirmTokenKeyIsSeparate(
  tree: Tree,
  rotation: Rotation,
  force: boolean,
): Rotation {
  if (rotation.tokenKeyApart || !mayInvalidateTokens(tree, rotation)) return rotation;
  if (force) return { ...rotation, tokenKeyApart: true };
  throw new PkiError(
    'ROTATION_REFUSED',
    `${tree.paths.join(', ')}: nothing says which key signs service-account tokens, and replacing that key would void them all`,
    {
      hint: `see the API server's --service-account-signing-key-file. If that is a CA's or a certificate's key, first run: ${suggest('rotate sa start', '--key', 'FILE')}. If it is a key of its own, add ${option('force')}`,
    },
  );
}
