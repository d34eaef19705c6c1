import { issuersOf, isTrustedBy } from '../inventory/chains.ts';
import type { ClusterNode, FoundCertificate, Holder } from '../inventory/model.ts';
import { keyBeside } from '../inventory/pairing.ts';
import { authoritiesOf } from '../inventory/roles.ts';
import { isSplit } from '../inventory/trust-domains.ts';
import { type AuthorityName, servesAs, usualAuthority } from '../kubernetes/trust-domains.ts';
import { getOrAdd, groupBy, unique } from '../support/collections.ts';
import { memoized } from '../support/memoized.ts';
import { verifySignature } from '../x509/signature.ts';
import { type Channel, type End, leafOf, sitesOf } from './clusters.ts';
import type { Scene } from './scene.ts';

// When a certificate and a bundle do not fit, either may be the wrong one. The side that fewer
// other files agree with gets the finding, so that one cause gives one.

export interface TrustFaults {
  /** Nodes whose own files fit together, but which have different CAs from `reference`. */
  strangers: Map<ClusterNode, { own: End; reference: End }[]>;
  bundles: Map<End, { channel: Channel; refused: End[] }>;
  leaves: Map<End, { channel: Channel; verifier: End }>;
  /** Trusted only through an intermediate CA that neither side holds. */
  gaps: Map<End, { channel: Channel; missing: FoundCertificate }>;
}

const contentOf = memoized(({ certificates }: Holder) =>
  certificates.map(({ certificate }) => certificate.sha256).join(),
);

export const trustFaults = memoized((context: Scene): TrustFaults => {
  const faults: TrustFaults = {
    strangers: new Map(),
    bundles: new Map(),
    leaves: new Map(),
    gaps: new Map(),
  };
  // Channels that share a CA are judged together.
  const sharedCA = ({ domain }: Channel): AuthorityName =>
    isSplit(context.inventory, usualAuthority(domain)) ? domain : usualAuthority(domain);
  for (const cluster of sitesOf(context)) {
    for (const [authority, channels] of groupBy(cluster.channels, sharedCA)) {
      const strangers = findStrangers(context, channels, faults);
      const hasSameCAs = ({ node }: End): boolean => !node || !strangers.has(node);
      const remainingChannels = channels.map((channel) => ({
        ...channel,
        verifiers: channel.verifiers.filter(hasSameCAs),
        presenters: channel.presenters.filter(hasSameCAs),
      }));
      judge(context, authority, remainingChannels, faults);
    }
  }
  return faults;
});

const trusts = ({ inventory }: Scene, verifier: End, presenter: End): boolean =>
  isTrustedBy(inventory, leafOf(presenter).certificate, verifier.holder);

function findStrangers(context: Scene, channels: Channel[], faults: TrustFaults): Set<ClusterNode> {
  const strangers = new Set<ClusterNode>();
  const verifiers = channels.flatMap((channel) => channel.verifiers);
  const byNode = groupBy(
    verifiers.filter(({ node }) => node),
    ({ node }) => node!,
  );
  if (byNode.size < 2) return strangers;
  const leaves = groupBy(
    channels.flatMap(({ presenters }) => presenters),
    ({ node }) => node,
  );
  const consistentNodes = [...byNode].flatMap(([node, peers]) => {
    const own = peers.find(({ holder }) => !holder.embedded) ?? peers[0]!;
    const presented = leaves.get(node) ?? [];
    return presented.length > 0 && presented.every((leaf) => trusts(context, own, leaf))
      ? [own]
      : [];
  });
  // An API server outvotes any number of workers.
  const weight = (peers: End[]): number =>
    peers.length + byNode.size * peers.filter(isControlPlane).length;
  const groupsByCA = [...groupBy(consistentNodes, ({ holder }) => contentOf(holder)).values()];
  const reference = groupsByCA.sort((a, b) => weight(b) - weight(a))[0]?.[0];
  const publicKeys = ({ holder }: End): string[] =>
    holder.certificates.map(({ certificate }) => certificate.publicKey.toString('latin1'));
  const known = new Set(reference && publicKeys(reference));
  for (const own of groupsByCA
    .filter(([peer]) => !publicKeys(peer!).some((key) => known.has(key)))
    .flat()) {
    strangers.add(own.node!);
    getOrAdd(faults.strangers, own.node!, () => []).push({ own, reference: reference! });
  }
  return strangers;
}

const isControlPlane = ({ node }: End): boolean =>
  node!.components.some(({ name }) => name === 'kube-apiserver');

/**
 * Thousands of leaves share an issuer and thousands of bundles are equal, so each pair of groups is
 * checked once.
 */
function judge(
  context: Scene,
  authority: AuthorityName,
  channels: Channel[],
  faults: TrustFaults,
): void {
  const { inventory } = context;
  const signerKey = (peer: End): string => {
    const { certificate } = leafOf(peer);
    const issuer = issuersOf(inventory, certificate)[0]?.certificate.sha256;
    const named = certificate.issuer.der.equals(certificate.subject.der)
      ? certificate.sha256
      : certificate.issuer.der.toString('hex');
    return `${issuer ?? named} ${contentOf(peer.holder).slice(certificate.sha256.length)}`;
  };
  const bySigner = (peers: End[]): End[][] => [...groupBy(peers, signerKey).values()];
  const byContent = (peers: End[]): End[][] => [
    ...groupBy(peers, ({ holder }) => contentOf(holder)).values(),
  ];
  const allLeaves = groupBy(
    channels.flatMap(({ presenters }) => presenters),
    signerKey,
  );
  const allBundles = groupBy(
    channels.flatMap(({ verifiers }) => verifiers),
    ({ holder }) => contentOf(holder),
  );
  const votes = memoized((peers: End[]) => unique(peers.map(({ holder }) => holder)).length);
  const total = (groups: End[][]): number => groups.reduce((sum, peers) => sum + votes(peers), 0);
  const votesForLeaves = memoized((leaves: End[]) =>
    total([
      leaves,
      ...[...allBundles.values()].filter(([peer]) => trusts(context, peer!, leaves[0]!)),
    ]),
  );
  const votesForBundles = memoized((bundles: End[]) =>
    total([
      bundles,
      ...[...allLeaves.values()].filter(([peer]) => trusts(context, bundles[0]!, peer!)),
    ]),
  );

  const isBundleWrong = (verifier: End, presenter: End): boolean => {
    const { certificate } = leafOf(presenter);
    const key = keyBeside(inventory, leafOf(verifier));
    const strayKey = key.state === 'mismatched' ? key.copy.key.load() : undefined;
    if (strayKey && verifySignature(certificate, strayKey.publicKey)) return true;
    const margin =
      votesForLeaves(allLeaves.get(signerKey(presenter))!) -
      votesForBundles(allBundles.get(contentOf(verifier.holder))!);
    const [issuer] = issuersOf(inventory, certificate);
    return margin === 0 ? !!issuer && servesAs(authoritiesOf(issuer), authority) : margin > 0;
  };

  for (const channel of channels) {
    const groups = bySigner(channel.presenters);
    for (const verifiers of byContent(channel.verifiers)) {
      const verifier = verifiers[0]!;
      for (const presenters of groups) {
        if (trusts(context, verifier, presenters[0]!)) {
          const missing = missingLink(context, verifier.holder, presenters[0]!.holder);
          if (missing) for (const peer of presenters) faults.gaps.set(peer, { channel, missing });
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
function missingLink(
  { inventory }: Scene,
  bundle: Holder,
  { certificates: sent }: Holder,
): FoundCertificate | undefined {
  const anchors = new Set(bundle.certificates.map(({ found }) => found));
  const unused = new Set(sent.map(({ found }) => found));
  for (let link = sent[0]!.found; unused.delete(link) && !anchors.has(link);) {
    const issuers = issuersOf(inventory, link.certificate);
    if (issuers.some((ca) => anchors.has(ca))) break;
    const next = issuers.find((ca) => unused.has(ca));
    if (!next) return issuers[0];
    link = next;
  }
  return undefined;
}
