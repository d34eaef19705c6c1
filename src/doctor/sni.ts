import type { PemContainer, Use } from '../inventory/model.ts';
import { kubernetesUser } from '../x509/name.ts';
import { canonicalAddress } from '../x509/san.ts';

interface Presenter {
  container: PemContainer;
  use?: Use;
}

/** The names for which an API server presents an SNI certificate: those listed, or else its own. */
function servedNames({ use, container }: Presenter): string[] {
  if (use!.serverNames!.length > 0) return use!.serverNames!;
  const { subject, sans } = container.certificates[0]!.certificate;
  const names = sans.flatMap(({ type, value }) => (type === 'dns' ? value : []));
  return [kubernetesUser(subject) ?? '', ...names].filter((name) => !canonicalAddress(name));
}

/** The certificate that `server` presents to a client that dials `host`. */
export function certificateServedFor<P extends Presenter>(
  server: P,
  sniPeers: P[],
  host: string,
): P {
  const pairs = sniPeers.filter(({ use }) => use!.component === server.use?.component);
  const isListed = ({ use }: Presenter): number => Number(use!.serverNames!.length > 0);
  pairs.sort((a, b) => isListed(b) - isListed(a));
  const pairNamed = (name: string): P | undefined =>
    pairs.find((pair) => servedNames(pair).includes(name.toLowerCase()));
  return pairNamed(host) ?? pairNamed(host.replace(/^[^.]+/, '*')) ?? server;
}
