import type { ClusterEntry } from '../kubeconfig/read.ts';
import type { Certificate } from '../x509/certificate.ts';
import { canonicalAddress } from '../x509/san.ts';

/** The host of an `https://` URL, as a certificate would name it. */
export function httpsHost(url: string | null | undefined): string | undefined {
  if (!url || !/^https:\/\//i.test(url) || !URL.canParse(url)) return undefined;
  const host = new URL(url).hostname.replace(/^\[|\]$|\.$/g, '');
  return canonicalAddress(host) ?? host;
}

/** As Go decides it: by the SANs alone, with a wildcard standing for one label. */
export function coversHost({ sans }: Certificate, host: string): boolean {
  const address = canonicalAddress(host);
  if (address)
    return sans.some(({ type, value }) => type === 'ip' && canonicalAddress(value) === address);
  const names = [host, host.replace(/^[^.]+/, '*')].map((name) => name.toLowerCase());
  return sans.some(({ type, value }) => type === 'dns' && names.includes(value.toLowerCase()));
}

/** The name that a kubeconfig's cluster asks the server for, and verifies. */
export function verifiedHost(cluster: ClusterEntry | undefined): string | undefined {
  const host = httpsHost(cluster?.server);
  return host && (cluster!['tls-server-name'] || host);
}
