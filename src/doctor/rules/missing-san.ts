import { firstAddress, parseCidr } from '../../cluster/config/values.ts';
import type { PemContainer } from '../../inventory/model.ts';
import { flagList, flagValue } from '../../kubernetes/flags.ts';
import { getOrAdd, groupBy, unique } from '../../support/collections.ts';
import { unlessDamaged } from '../../support/errors.ts';
import { abridge } from '../../support/text.ts';
import { isLoopback } from '../../x509/san.ts';
import { type TlsPeer, firstCertificate, type ExaminedCluster, findClusters } from '../clusters.ts';
import { reissueFix, normalizeHost } from '../fixes.ts';
import { coversHost, httpsHost, verifiedHost } from '../hosts.ts';
import type { Rule } from '../rule.ts';

/**
 * A name that a server's certificate must have. It is `optional` if no client is known to use it.
 */
interface RequiredName {
  server: TlsPeer;
  host: string;
  why: string;
  optional?: boolean;
}

export const missingSan: Rule = {
  id: 'missing-san',
  reason: 'A client refuses a server whose SANs lack the name or address that it dialled.',
  skipsFilesWithErrors: true,
  *check(context) {
    const unmet = findClusters(context)
      .flatMap((examined) => [
        ...kubeconfigNames(examined),
        ...inClusterNames(examined),
        ...etcdNames(examined),
      ])
      .filter(
        ({ server: peer, host }) =>
          normalizeHost(host) && !coversHost(firstCertificate(peer).certificate, host),
      );
    for (const [container, needs] of groupBy(
      unmet,
      ({ server: peer }): PemContainer => peer.container,
    )) {
      const reasons = new Map<string, string>();
      for (const { host, why } of needs) getOrAdd(reasons, host, () => `${host} (${why})`);
      yield {
        severity: needs.every(({ optional }) => optional) ? 'warning' : 'error',
        at: container.file,
        message: `is not valid for ${abridge([...reasons.values()])}`,
        fix: reissueFix(context, container.certificates[0]!, { addSans: [...reasons.keys()] }),
      };
    }
  },
};

/**
 * The servers that need `host`. If one already has it, the others need it only if their own node
 * dials it.
 */
function serversNeedingHost(
  servers: TlsPeer[],
  host: string,
  callers: Set<TlsPeer['node']>,
): TlsPeer[] {
  const owner = servers.find((peer) => coversHost(firstCertificate(peer).certificate, host));
  if (!owner) return servers;
  const address = owner.use && flagValue(owner.use.component!.flags, 'advertise-address');
  return address === host ? [] : servers.filter(({ node }) => callers.has(node));
}

function* kubeconfigNames({ contexts, apiServersFor }: ExaminedCluster): Iterable<RequiredName> {
  const verifying = contexts.filter(({ cluster }) => !cluster?.['insecure-skip-tls-verify']);
  const byHost = groupBy(verifying, ({ cluster }) => verifiedHost(cluster));
  for (const [host, callers] of byHost) {
    if (!host) continue;
    const why = `the server in ${callers[0]!.file.path}`;
    for (const peer of serversNeedingHost(
      apiServersFor(host),
      host,
      new Set(callers.map(({ file }) => file.node)),
    ))
      yield { server: peer, host, why };
  }
}

function* inClusterNames({ apiServers, apiServersFor }: ExaminedCluster): Iterable<RequiredName> {
  for (const peer of apiServers) {
    const ranges = peer.use ? flagList(peer.use.component!.flags, 'service-cluster-ip-range') : [];
    for (const [index, range] of ranges.entries()) {
      const host = unlessDamaged(() => firstAddress(parseCidr(range)));
      if (host)
        yield { server: peer, host, why: `the service address in ${range}`, optional: index > 0 };
    }
  }
  const host = 'kubernetes.default.svc';
  for (const server of apiServersFor(host))
    yield { server, host, why: 'its name for pods', optional: true };
}

function* etcdNames(examined: ExaminedCluster): Iterable<RequiredName> {
  const hostsIn = ({ use }: TlsPeer, flag: string): string[] =>
    unique(flagList(use!.component!.flags, flag).flatMap((url) => httpsHost(url) ?? []));
  const servers = examined.peers('etcd', 'cert-file');
  for (const client of examined.peers('kube-apiserver', 'etcd-cafile')) {
    // Any other address may be that of a member whose files are not here.
    for (const host of hostsIn(client, 'etcd-servers').filter(isLoopback)) {
      for (const peer of servers.filter(({ node }) => node === client.node))
        yield { server: peer, host, why: 'kube-apiserver --etcd-servers' };
    }
  }
  const advertised = [
    ['cert-file', 'advertise-client-urls'],
    ['peer-cert-file', 'initial-advertise-peer-urls'],
  ] as const;
  for (const [file, flag] of advertised) {
    for (const peer of examined.peers('etcd', file))
      for (const host of hostsIn(peer, flag)) yield { server: peer, host, why: `etcd --${flag}` };
  }
}
