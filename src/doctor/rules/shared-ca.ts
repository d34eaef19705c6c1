import { findIssuers } from '../../inventory/chains.ts';
import { type FoundCertificate, mainCopy } from '../../inventory/model.ts';
import { type UsualAuthority, usualAuthority } from '../../kubernetes/trust-domains.ts';
import { getOrAdd } from '../../support/collections.ts';
import { type TlsPeer, findClusters } from '../clusters.ts';
import type { Rule } from '../rule.ts';
import { setFlags } from '../setting-fixes.ts';
import { trustFaults } from '../trust.ts';
import { certificateLabel } from '../labels.ts';
import { isFlagKnown } from '../../inventory/components/settings.ts';
import { flagList } from '../../kubernetes/flags.ts';

export const sharedCA: Rule = {
  id: 'shared-ca',
  reason: 'With one CA for two roles, any client of the one passes for a client of the other.',
  skipsFilesWithErrors: true,
  *check(context) {
    const { bundles } = trustFaults(context);
    const roles = new Map<FoundCertificate, Map<UsualAuthority, TlsPeer>>();
    for (const { usage, domain, verifiers } of findClusters(context).flatMap(
      (cluster) => cluster.channels,
    )) {
      for (const peer of usage === 'client auth' ? verifiers : []) {
        if (bundles.has(peer)) continue;
        for (const { found } of peer.container.certificates) {
          // A CA that was extended on its own key is still the same CA.
          const [newest] = findIssuers(context.inventory, found.certificate);
          const isSame = newest?.certificate.publicKey.equals(found.certificate.publicKey);
          getOrAdd(roles, isSame ? newest! : found, () => new Map()).set(
            usualAuthority(domain),
            peer,
          );
        }
      }
    }
    for (const [found, peers] of roles) {
      if (peers.size < 2) continue;
      const at = mainCopy(found).file;
      const name = certificateLabel(found.certificate);
      const proxy = peers.get('front-proxy')?.use?.component;
      const isOpen =
        proxy &&
        isFlagKnown(proxy, 'requestheader-allowed-names') &&
        flagList(proxy.flags, 'requestheader-allowed-names').length === 0;
      if (isOpen) {
        yield {
          severity: 'error',
          at,
          message: `${name} is the front proxy's too, and no names are allowed in particular: any client can claim to be anyone`,
          fix: setFlags(proxy, { 'requestheader-allowed-names': 'front-proxy-client' }),
        };
        continue;
      }
      const authorities = [...peers.keys()];
      const etcdNote = peers.has('etcd')
        ? ', so each of their clients can read and write etcd'
        : '';
      yield {
        severity: 'warning',
        at,
        message: `${name} serves as the ${authorities.join(' and the ')} CA${etcdNote}`,
        fix: `give ${authorities.at(-1)} a CA of its own, as pki init does, and issue its certificates from that`,
      };
    }
  },
};
