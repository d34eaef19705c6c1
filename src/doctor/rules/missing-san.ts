import { firstAddress, parseCidr } from '../../cluster/config/values.ts';
import type { Holder } from '../../inventory/model.ts';
import { flagList, flagValue } from '../../kubernetes/flags.ts';
import { getOrAdd, groupBy, unique } from '../../support/collections.ts';
import { unlessDamaged } from '../../support/errors.ts';
import { abridge } from '../../support/text.ts';
import { isLoopback } from '../../x509/san.ts';
import { type End, leafOf, type Site, sitesOf } from '../clusters.ts';
import { reissue, soundHost } from '../fixes.ts';
import { covers, httpsHost } from '../hosts.ts';
import type { Rule } from '../rule.ts';

/**
 * A name that a server's certificate must have. It is `optional` if no client is known to use it.
 */
interface Need {
  end: End;
  host: string;
  why: string;
  optional?: boolean;
}

export const missingSan: Rule = {
  id: 'missing-san',
  reason: 'A client refuses a server whose SANs lack the name or address that it dialled.',
  defers: true,
  *check(context) {
    const unmet = sitesOf(context)
      .flatMap((examined) => [...dialled(examined), ...inCluster(examined), ...ofEtcd(examined)])
      .filter(({ end: peer, host }) => soundHost(host) && !covers(leafOf(peer).certificate, host));
    for (const [holder, needs] of groupBy(unmet, ({ end: peer }): Holder => peer.holder)) {
      const reasons = new Map<string, string>();
      for (const { host, why } of needs) getOrAdd(reasons, host, () => `${host} (${why})`);
      yield {
        severity: needs.every(({ optional }) => optional) ? 'warning' : 'error',
        at: holder.file,
        message: `is not valid for ${abridge([...reasons.values()])}`,
        fix: reissue(context, holder.certificates[0]!, { addSans: [...reasons.keys()] }),
      };
    }
  },
};

/**
 * The servers that need `host`. If one already has it, the others need it only if their own node
 * dials it.
 */
function among(servers: End[], host: string, callers: Set<End['node']>): End[] {
  const owner = servers.find((peer) => covers(leafOf(peer).certificate, host));
  if (!owner) return servers;
  const address = owner.use && flagValue(owner.use.component!.flags, 'advertise-address');
  return address === host ? [] : servers.filter(({ node }) => callers.has(node));
}

function* dialled({ contexts, apiServers }: Site): Iterable<Need> {
  const verifying = contexts.filter(({ cluster }) => !cluster?.['insecure-skip-tls-verify']);
  const byHost = groupBy(verifying, ({ cluster }) => {
    const host = httpsHost(cluster?.server);
    return host && (cluster!['tls-server-name'] || host);
  });
  for (const [host, callers] of byHost) {
    if (!host) continue;
    const why = `the server in ${callers[0]!.file.path}`;
    for (const peer of among(apiServers, host, new Set(callers.map(({ file }) => file.node))))
      yield { end: peer, host, why };
  }
}

function* inCluster({ apiServers }: Site): Iterable<Need> {
  for (const peer of apiServers) {
    const ranges = peer.use ? flagList(peer.use.component!.flags, 'service-cluster-ip-range') : [];
    for (const [index, range] of ranges.entries()) {
      const host = unlessDamaged(() => firstAddress(parseCidr(range)));
      if (host)
        yield { end: peer, host, why: `the service address in ${range}`, optional: index > 0 };
    }
    yield { end: peer, host: 'kubernetes.default.svc', why: 'its name for pods', optional: true };
  }
}

function* ofEtcd(examined: Site): Iterable<Need> {
  const hostsIn = ({ use }: End, flag: string): string[] =>
    unique(flagList(use!.component!.flags, flag).flatMap((url) => httpsHost(url) ?? []));
  const servers = examined.ends('etcd', 'cert-file');
  for (const client of examined.ends('kube-apiserver', 'etcd-cafile')) {
    // Any other address may be that of a member whose files are not here.
    for (const host of hostsIn(client, 'etcd-servers').filter(isLoopback)) {
      for (const peer of servers.filter(({ node }) => node === client.node))
        yield { end: peer, host, why: 'kube-apiserver --etcd-servers' };
    }
  }
  const advertised = [
    ['cert-file', 'advertise-client-urls'],
    ['peer-cert-file', 'initial-advertise-peer-urls'],
  ] as const;
  for (const [file, flag] of advertised) {
    for (const peer of examined.ends('etcd', file))
      for (const host of hostsIn(peer, flag)) yield { end: peer, host, why: `etcd --${flag}` };
  }
}
