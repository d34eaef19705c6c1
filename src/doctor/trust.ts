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
  /** A node that is sound in itself, but has other CAs than `reference`. */
  strangers: Map<ClusterNode, { own: End; reference: End }[]>;
  bundles: Map<End, { channel: Channel; refused: End[] }>;
  leaves: Map<End, { channel: Channel; verifier: End }>;
  /** Trusted only through an intermediate CA that neither side holds. */
  gaps: Map<End, { channel: Channel; missing: FoundCertificate }>;
}

const contentOf = memoized(({ certificates }: Holder) =>
  certificates.map(({ certificate }) => certificate.sha256).join(),
);

export const trustFaults = memoized((scene: Scene): TrustFaults => {
  const faults: TrustFaults = {
    strangers: new Map(),
    bundles: new Map(),
    leaves: new Map(),
    gaps: new Map(),
  };
  // Channels that share a CA are judged together.
  const sharedCA = ({ domain }: Channel): AuthorityName =>
    isSplit(scene.inventory, usualAuthority(domain)) ? domain : usualAuthority(domain);
  for (const site of sitesOf(scene)) {
    for (const [authority, channels] of groupBy(site.channels, sharedCA)) {
      const strangers = findStrangers(scene, channels, faults);
      const isAtHome = ({ node }: End): boolean => !node || !strangers.has(node);
      const atHome = channels.map((channel) => ({
        ...channel,
        verifiers: channel.verifiers.filter(isAtHome),
        presenters: channel.presenters.filter(isAtHome),
      }));
      judge(scene, authority, atHome, faults);
    }
  }
  return faults;
});

const trusts = ({ inventory }: Scene, verifier: End, presenter: End): boolean =>
  isTrustedBy(inventory, leafOf(presenter).certificate, verifier.holder);

function findStrangers(scene: Scene, channels: Channel[], faults: TrustFaults): Set<ClusterNode> {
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
  const sound = [...byNode].flatMap(([node, ends]) => {
    const own = ends.find(({ holder }) => !holder.embedded) ?? ends[0]!;
    const shown = leaves.get(node) ?? [];
    return shown.length > 0 && shown.every((leaf) => trusts(scene, own, leaf)) ? [own] : [];
  });
  // An API server outvotes any number of workers.
  const weight = (ends: End[]): number =>
    ends.length + byNode.size * ends.filter(isControlPlane).length;
  const camps = [...groupBy(sound, ({ holder }) => contentOf(holder)).values()];
  const reference = camps.sort((a, b) => weight(b) - weight(a))[0]?.[0];
  const keysOf = ({ holder }: End): string[] =>
    holder.certificates.map(({ certificate }) => certificate.publicKey.toString('latin1'));
  const known = new Set(reference && keysOf(reference));
  for (const own of camps.filter(([end]) => !keysOf(end!).some((key) => known.has(key))).flat()) {
    strangers.add(own.node!);
    getOrAdd(faults.strangers, own.node!, () => []).push({ own, reference: reference! });
  }
  return strangers;
}

const isControlPlane = ({ node }: End): boolean =>
  node!.components.some(({ name }) => name === 'kube-apiserver');

/** Thousands of leaves have one issuer and thousands of bundles one content: each pair is tried once. */
function judge(
  scene: Scene,
  authority: AuthorityName,
  channels: Channel[],
  faults: TrustFaults,
): void {
  const { inventory } = scene;
  const signerOf = (end: End): string => {
    const { certificate } = leafOf(end);
    const issuer = issuersOf(inventory, certificate)[0]?.certificate.sha256;
    const named = certificate.issuer.der.equals(certificate.subject.der)
      ? certificate.sha256
      : certificate.issuer.der.toString('hex');
    return `${issuer ?? named} ${contentOf(end.holder).slice(certificate.sha256.length)}`;
  };
  const bySigner = (ends: End[]): End[][] => [...groupBy(ends, signerOf).values()];
  const byContent = (ends: End[]): End[][] => [
    ...groupBy(ends, ({ holder }) => contentOf(holder)).values(),
  ];
  const allLeaves = groupBy(
    channels.flatMap(({ presenters }) => presenters),
    signerOf,
  );
  const allBundles = groupBy(
    channels.flatMap(({ verifiers }) => verifiers),
    ({ holder }) => contentOf(holder),
  );
  const votes = memoized((ends: End[]) => unique(ends.map(({ holder }) => holder)).length);
  const total = (groups: End[][]): number => groups.reduce((sum, ends) => sum + votes(ends), 0);
  const forLeaves = memoized((leaves: End[]) =>
    total([leaves, ...[...allBundles.values()].filter(([end]) => trusts(scene, end!, leaves[0]!))]),
  );
  const forBundles = memoized((bundles: End[]) =>
    total([
      bundles,
      ...[...allLeaves.values()].filter(([end]) => trusts(scene, bundles[0]!, end!)),
    ]),
  );

  const isBundleWrong = (verifier: End, presenter: End): boolean => {
    const { certificate } = leafOf(presenter);
    const key = keyBeside(inventory, leafOf(verifier));
    const strayKey = key.state === 'mismatched' ? key.copy.key.load() : undefined;
    if (strayKey && verifySignature(certificate, strayKey.publicKey)) return true;
    const lead =
      forLeaves(allLeaves.get(signerOf(presenter))!) -
      forBundles(allBundles.get(contentOf(verifier.holder))!);
    const [issuer] = issuersOf(inventory, certificate);
    return lead === 0 ? !!issuer && servesAs(authoritiesOf(issuer), authority) : lead > 0;
  };

  for (const channel of channels) {
    const groups = bySigner(channel.presenters);
    for (const verifiers of byContent(channel.verifiers)) {
      const verifier = verifiers[0]!;
      for (const presenters of groups) {
        if (trusts(scene, verifier, presenters[0]!)) {
          const missing = missingLink(scene, verifier.holder, presenters[0]!.holder);
          if (missing) for (const end of presenters) faults.gaps.set(end, { channel, missing });
        } else if (isBundleWrong(verifier, presenters[0]!)) {
          for (const end of verifiers)
            if (!faults.bundles.has(end)) faults.bundles.set(end, { channel, refused: presenters });
        } else {
          for (const end of presenters.filter((each) => !trusts(scene, verifier, each)))
            faults.leaves.set(end, { channel, verifier });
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
