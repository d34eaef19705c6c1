import { findIssuer, findIssuers, isTrustedBy } from '../inventory/chains.ts';
import type { ClusterNode, FoundCertificate, PemContainer } from '../inventory/model.ts';
import { keyBeside } from '../inventory/pairing.ts';
import { findAuthorityNames } from '../inventory/roles.ts';
import { hasSplitCAs } from '../inventory/trust-domains.ts';
import { type AuthorityName, servesAs, usualAuthority } from '../kubernetes/trust-domains.ts';
import { getOrAdd, groupBy, unique } from '../support/collections.ts';
import { memoized } from '../support/memoized.ts';
import type { Certificate } from '../x509/certificate.ts';
import { chainAbove, chainsToTrusted } from '../x509/chain.ts';
import { verifySignature } from '../x509/signature.ts';
import { type Channel, type TlsPeer, firstCertificate, findClusters } from './clusters.ts';
import type { DoctorContext } from './context.ts';

// When a certificate and a bundle do not fit, either may be the wrong one. The side that fewer
// other files agree with gets the finding, so that one cause gives one.

export interface TrustFaults {
  /** Nodes whose own files fit together, but which have different CAs from `reference`. */
  nodesWithOtherCAs: Map<ClusterNode, { own: TlsPeer; reference: TlsPeer }[]>;
  bundles: Map<TlsPeer, { channel: Channel; refused: TlsPeer[] }>;
  leaves: Map<TlsPeer, { channel: Channel; verifier: TlsPeer }>;
  /** Trusted only through an intermediate CA that neither side holds. */
  incompleteChains: Map<TlsPeer, { channel: Channel; missing: FoundCertificate }>;
}

const contentKey = memoized(({ certificates }: PemContainer) =>
  certificates.map(({ certificate }) => certificate.sha256).join(),
);

export const trustFaults = memoized((context: DoctorContext): TrustFaults => {
  const faults: TrustFaults = {
    nodesWithOtherCAs: new Map(),
    bundles: new Map(),
    leaves: new Map(),
    incompleteChains: new Map(),
  };
  // Channels that share a CA are judged together.
  const sharedCA = ({ domain }: Channel): AuthorityName =>
    hasSplitCAs(context.inventory, usualAuthority(domain)) ? domain : usualAuthority(domain);
  for (const cluster of findClusters(context)) {
    for (const [authority, channels] of groupBy(cluster.channels, sharedCA)) {
      const nodesWithOtherCAs = findNodesWithOtherCAs(context, channels, faults);
      const hasSameCAs = ({ node }: TlsPeer): boolean => !node || !nodesWithOtherCAs.has(node);
      const remainingChannels = channels.map((channel) => ({
        ...channel,
        verifiers: channel.verifiers.filter(hasSameCAs),
        presenters: channel.presenters.filter(hasSameCAs),
      }));
      findTrustFaults(context, authority, remainingChannels, faults);
    }
  }
  return faults;
});

const trusts = ({ inventory }: DoctorContext, verifier: TlsPeer, presenter: TlsPeer): boolean =>
  isTrustedBy(inventory, firstCertificate(presenter).certificate, verifier.container);

function findNodesWithOtherCAs(
  context: DoctorContext,
  channels: Channel[],
  faults: TrustFaults,
): Set<ClusterNode> {
  const nodesWithOtherCAs = new Set<ClusterNode>();
  const verifiers = channels.flatMap((channel) => channel.verifiers);
  const byNode = groupBy(
    verifiers.filter(({ node }) => node),
    ({ node }) => node!,
  );
  if (byNode.size < 2) return nodesWithOtherCAs;
  const leaves = groupBy(
    channels.flatMap(({ presenters }) => presenters),
    ({ node }) => node,
  );
  const consistentNodes = [...byNode].flatMap(([node, peers]) => {
    const own = peers.find(({ container }) => !container.embedded) ?? peers[0]!;
    const presented = leaves.get(node) ?? [];
    return presented.length > 0 && presented.every((leaf) => trusts(context, own, leaf))
      ? [own]
      : [];
  });
  // An API server outvotes any number of workers.
  const weight = (peers: TlsPeer[]): number =>
    peers.length + byNode.size * peers.filter(isControlPlane).length;
  const groupsByCA = [
    ...groupBy(consistentNodes, ({ container }) => contentKey(container)).values(),
  ];
  const reference = groupsByCA.sort((a, b) => weight(b) - weight(a))[0]?.[0];
  const publicKeys = ({ container }: TlsPeer): string[] =>
    container.certificates.map(({ certificate }) => certificate.publicKey.toString('latin1'));
  const known = new Set(reference && publicKeys(reference));
  for (const own of groupsByCA
    .filter(([peer]) => !publicKeys(peer!).some((key) => known.has(key)))
    .flat()) {
    nodesWithOtherCAs.add(own.node!);
    getOrAdd(faults.nodesWithOtherCAs, own.node!, () => []).push({ own, reference: reference! });
  }
  return nodesWithOtherCAs;
}

const isControlPlane = ({ node }: TlsPeer): boolean =>
  node!.components.some(({ name }) => name === 'kube-apiserver');

/**
 * Thousands of leaves share an issuer and thousands of bundles are equal, so each pair of groups is
 * checked once.
 */
function findTrustFaults(
  context: DoctorContext,
  authority: AuthorityName,
  channels: Channel[],
  faults: TrustFaults,
): void {
  const { inventory } = context;
  const signerKey = (peer: TlsPeer): string => {
    const { certificate } = firstCertificate(peer);
    const issuer = findIssuers(inventory, certificate)[0]?.certificate.sha256;
    const named = certificate.issuer.der.equals(certificate.subject.der)
      ? certificate.sha256
      : certificate.issuer.der.toString('hex');
    return `${issuer ?? named} ${contentKey(peer.container).slice(certificate.sha256.length)}`;
  };
  const bySigner = (peers: TlsPeer[]): TlsPeer[][] => [...groupBy(peers, signerKey).values()];
  const byContent = (peers: TlsPeer[]): TlsPeer[][] => [
    ...groupBy(peers, ({ container }) => contentKey(container)).values(),
  ];
  const allLeaves = groupBy(
    channels.flatMap(({ presenters }) => presenters),
    signerKey,
  );
  const allBundles = groupBy(
    channels.flatMap(({ verifiers }) => verifiers),
    ({ container }) => contentKey(container),
  );
  const votes = memoized(
    (peers: TlsPeer[]) => unique(peers.map(({ container }) => container)).length,
  );
  const total = (groups: TlsPeer[][]): number =>
    groups.reduce((sum, peers) => sum + votes(peers), 0);
  const votesForLeaves = memoized((leaves: TlsPeer[]) =>
    total([
      leaves,
      ...[...allBundles.values()].filter(([peer]) => trusts(context, peer!, leaves[0]!)),
    ]),
  );
  const votesForBundles = memoized((bundles: TlsPeer[]) =>
    total([
      bundles,
      ...[...allLeaves.values()].filter(([peer]) => trusts(context, bundles[0]!, peer!)),
    ]),
  );

  const isBundleWrong = (verifier: TlsPeer, presenter: TlsPeer): boolean => {
    const { certificate } = firstCertificate(presenter);
    const key = keyBeside(inventory, firstCertificate(verifier));
    const strayKey = key.state === 'mismatched' ? key.copy.key.load() : undefined;
    if (strayKey && verifySignature(certificate, strayKey.publicKey)) return true;
    const margin =
      votesForLeaves(allLeaves.get(signerKey(presenter))!) -
      votesForBundles(allBundles.get(contentKey(verifier.container))!);
    const [issuer] = findIssuers(inventory, certificate);
    return margin === 0 ? !!issuer && servesAs(findAuthorityNames(issuer), authority) : margin > 0;
  };

  for (const channel of channels) {
    const groups = bySigner(channel.presenters);
    for (const verifiers of byContent(channel.verifiers)) {
      const verifier = verifiers[0]!;
      for (const presenters of groups) {
        if (trusts(context, verifier, presenters[0]!)) {
          const missing = findMissingIntermediate(
            context,
            verifier.container,
            presenters[0]!.container,
          );
          if (missing)
            for (const peer of presenters) faults.incompleteChains.set(peer, { channel, missing });
        } else if (isBundleWrong(verifier, presenters[0]!)) {
          for (const peer of verifiers)
            if (!faults.bundles.has(peer))
              faults.bundles.set(peer, { channel, refused: presenters });
        } else {
          for (const peer of presenters.filter((each) => !trusts(context, verifier, each)))
            faults.leaves.set(peer, { channel, verifier });
        }
      }
    }
  }
}

/** The intermediate CA that a client would have to send, and does not. */
function findMissingIntermediate(
  { inventory }: DoctorContext,
  bundle: PemContainer,
  presented: PemContainer,
): FoundCertificate | undefined {
  const certificatesIn = ({ certificates }: PemContainer): Certificate[] =>
    certificates.map(({ certificate }) => certificate);
  const sent = certificatesIn(presented);
  if (chainsToTrusted(sent, certificatesIn(bundle)).length > 0) return undefined;
  return findIssuer(inventory, chainAbove(sent[0]!, sent).at(-1) ?? sent[0]!);
}
