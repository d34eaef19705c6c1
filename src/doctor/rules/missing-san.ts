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

/** A name that a server is called by. One that is `optional` has no known caller. */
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
  *check(scene) {
    const unmet = sitesOf(scene)
      .flatMap((site) => [...dialled(site), ...inCluster(site), ...ofEtcd(site)])
      .filter(({ end, host }) => soundHost(host) && !covers(leafOf(end).certificate, host));
    for (const [holder, needs] of groupBy(unmet, ({ end }): Holder => end.holder)) {
      const reasons = new Map<string, string>();
      for (const { host, why } of needs) getOrAdd(reasons, host, () => `${host} (${why})`);
      yield {
        severity: needs.every(({ optional }) => optional) ? 'warning' : 'error',
        at: holder.file,
        message: `is not valid for ${abridge([...reasons.values()])}`,
        fix: reissue(scene, holder.certificates[0]!, { addSans: [...reasons.keys()] }),
      };
    }
  },
};

/** A name that another server has may be that server's alone, unless it is dialled from here. */
function among(servers: End[], host: string, callers: Set<End['node']>): End[] {
  const owner = servers.find((end) => covers(leafOf(end).certificate, host));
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
    for (const end of among(apiServers, host, new Set(callers.map(({ file }) => file.node))))
      yield { end, host, why };
  }
}

function* inCluster({ apiServers }: Site): Iterable<Need> {
  for (const end of apiServers) {
    const ranges = end.use ? flagList(end.use.component!.flags, 'service-cluster-ip-range') : [];
    for (const [index, range] of ranges.entries()) {
      const host = unlessDamaged(() => firstAddress(parseCidr(range)));
      if (host) yield { end, host, why: `the service address in ${range}`, optional: index > 0 };
    }
    yield { end, host: 'kubernetes.default.svc', why: 'its name for pods', optional: true };
  }
}

function* ofEtcd(site: Site): Iterable<Need> {
  const hostsIn = ({ use }: End, flag: string): string[] =>
    unique(flagList(use!.component!.flags, flag).flatMap((url) => httpsHost(url) ?? []));
  const servers = site.ends('etcd', 'cert-file');
  for (const client of site.ends('kube-apiserver', 'etcd-cafile')) {
    // Any other address may be that of a member whose files are not here.
    for (const host of hostsIn(client, 'etcd-servers').filter(isLoopback)) {
      for (const end of servers.filter(({ node }) => node === client.node))
        yield { end, host, why: 'kube-apiserver --etcd-servers' };
    }
  }
  const advertised = [
    ['cert-file', 'advertise-client-urls'],
    ['peer-cert-file', 'initial-advertise-peer-urls'],
  ] as const;
  for (const [file, flag] of advertised) {
    for (const end of site.ends('etcd', file))
      for (const host of hostsIn(end, flag)) yield { end, host, why: `etcd --${flag}` };
  }
}
