import { readDraftCertificates } from '../../cluster/authorities.ts';
import type { Cluster } from '../../cluster/cluster.ts';
import { type WantedCredential, wantedCredentials } from '../../cluster/wanted/credentials.ts';
import { authorityFiles, PUBLIC_MODE } from '../../cluster/layout.ts';
import { ISSUERS, type IssuerName } from '../../profiles/schema.ts';
import { getOrAdd } from '../../support/collections.ts';
import { at, PkiError } from '../../support/errors.ts';
import { type Certificate, certificatePem, isIssuedBy } from '../../x509/certificate.ts';
import { chainDefects, bestChain, statedUsages } from '../../x509/chain-defects.ts';
import { describeDefect } from '../../x509/chain-refusal.ts';
import { chainsToTrusted } from '../../x509/chain.ts';
import { readPrivateKey } from '../../x509/keys.ts';
import { identityDifference } from '../apply/differences.ts';
import { readExistingCredential } from '../apply/destinations.ts';
import { refuseRevokedKey } from '../revocation/revoked-keys.ts';
import type { Delivery } from './delivery.ts';
import { draftSigner } from './import.ts';
import { pendingFiles } from './leaf-requests.ts';

/** With `externalCA`: sets each delivered leaf beside its key, for `planApply` to take. */
export function draftLeafImport(cluster: Cluster, delivery: Delivery, now: Date): void {
  const { draft } = cluster;
  const trustedBy = new Map<IssuerName, Certificate[]>();
  for (const wanted of wantedCredentials(cluster)) {
    const leaf = findDeliveredLeaf(cluster, wanted, delivery);
    if (!leaf) continue;
    refuseRevokedKey(draft, leaf.publicKey, delivery.sourceFile(leaf));
    const [files, { issuer }] = [pendingFiles(wanted), wanted.identity];
    const trusted = getOrAdd(trustedBy, issuer, () => readTrustedCAs(cluster, issuer));
    if (trusted.length === 0) trusted.push(draftFirstCA(cluster, issuer, leaf, delivery, now));

    const [cause, hint] = findLeafProblem(leaf, wanted, trusted, now) ?? [];
    if (cause) {
      const message = `${delivery.sourceFile(leaf)}: does not answer ${files.request}: ${cause}`;
      throw new PkiError('INVALID_CERTIFICATE', message, { hint });
    }
    draft.write(files.certificate, certificatePem(leaf), 'imported', { mode: PUBLIC_MODE });
  }
}

const readTrustedCAs = ({ draft }: Cluster, issuer: IssuerName): Certificate[] =>
  readDraftCertificates(draft, authorityFiles(issuer).certificate);

/** The delivered certificate for a credential, unless that or a later one is installed. */
function findDeliveredLeaf(
  cluster: Cluster,
  wanted: WantedCredential,
  delivery: Delivery,
): Certificate | undefined {
  const { draft } = cluster;
  const path = pendingFiles(wanted).key;
  const key = draft.read(path);
  if (key) return delivery.claim(at(draft.displayPath(path), () => readPrivateKey(key).publicKey));
  const { parsed: installed, key: ownKey } = readExistingCredential(
    cluster,
    wanted.destinations[0]!,
  );
  const leaf = delivery.claim(wanted.publicKey ?? installed?.publicKey);
  if (!leaf || leaf.sha256 === installed?.sha256) return undefined;
  if (wanted.publicKey) return leaf;
  // The outside CA may have renewed it from a request that it kept.
  if (!ownKey || leaf.notAfter <= installed!.notAfter) return undefined;
  draft.write(path, ownKey, 'imported');
  return leaf;
}

/** Trusts the outside CA that signed an issuer's first leaf as that issuer. */
function draftFirstCA(
  cluster: Cluster,
  issuer: IssuerName,
  leaf: Certificate,
  delivery: Delivery,
  now: Date,
): Certificate {
  const file = delivery.sourceFile(leaf);
  const ca = delivery.cas.find((candidate) => isIssuedBy(leaf, candidate));
  if (!ca) {
    throw new PkiError('CA_MISSING', `${file}: the CA that signed it is not among the files`, {
      hint: 'give its certificate too, with its chain',
    });
  }
  const chain = delivery.checkedChain(cluster, issuer, ca, now);
  const issuerWithSameCA = ISSUERS.find((other) =>
    readTrustedCAs(cluster, other).some(({ publicKey }) => publicKey.equals(ca.publicKey)),
  );
  if (issuerWithSameCA) {
    const own = cluster.draft.displayPath(authorityFiles(issuer).certificate);
    throw new PkiError(
      'CA_INVALID',
      `${file}: signed by the ${issuerWithSameCA} CA, whose every client would then pass for one of the ${issuer} CA`,
      {
        hint: `have each folder in requests/ signed by a CA of its own; to share one anyway, copy ${delivery.sourceFile(ca)} to ${own}`,
      },
    );
  }
  draftSigner(cluster.draft, authorityFiles(issuer), chain);
  return ca;
}

function findLeafProblem(
  leaf: Certificate,
  { identity }: WantedCredential,
  trusted: Certificate[],
  now: Date,
): [cause: string, hint?: string] | undefined {
  const chains = chainsToTrusted([leaf], trusted);
  if (chains.length === 0) {
    const file = authorityFiles(identity.issuer).certificate;
    return [`it is not signed by a CA in ${file}`, 'if that CA is new, add its certificate there'];
  }
  const hint = 'have it signed with the subject, names and usages of the request';
  if (leaf.isCA && !identity.isCA)
    return ['it is a CA, so its holder could sign any identity', hint];
  const difference = identityDifference(leaf, identity);
  if (difference) return [`it would need reissuing (${difference})`, hint];
  const use = { now, usages: statedUsages(leaf.extendedUsages), endsInTrustFile: true };
  const [defect] = bestChain(chains, (chain) => chainDefects(chain, use)).defects;
  return defect && [defect.certificate === leaf ? `it ${defect.problem}` : describeDefect(defect)];
}
