import { expect, it } from 'vitest';
import { COMPONENTS } from '../../src/kubernetes/components.ts';
import { connectionDomain, CONNECTIONS } from '../../src/kubernetes/connections.ts';
import { componentsUsingAuthorities, fileFlag } from '../../src/kubernetes/file-flags.ts';
import {
  authorityNames,
  domainsServedBy,
  TRUST_DOMAINS,
} from '../../src/kubernetes/trust-domains.ts';

it.each([
  ['cluster', COMPONENTS.filter((name) => name !== 'etcd')],
  ['cluster-server', COMPONENTS.filter((name) => name !== 'etcd')],
  ['etcd', ['etcd', 'kube-apiserver']],
  ['etcd-peer', ['etcd']],
  ['front-proxy', ['kube-apiserver', 'kube-controller-manager', 'kube-scheduler']],
])('knows the components that the %s CA reaches', (name, components) => {
  expect(componentsUsingAuthorities(name)).toEqual(components);
});

it('has both ends of each connection in one domain', () => {
  for (const connection of Object.values(CONNECTIONS).filter(({ shown }) => shown))
    expect(fileFlag(...connection.shown).domain).toBe(connectionDomain(connection));
});

it('names every set of domains so that none is lost or gained', () => {
  for (let bits = 0; bits < 2 ** TRUST_DOMAINS.length; bits++) {
    const domains = TRUST_DOMAINS.filter((_, i) => bits & (1 << i));
    expect(domainsServedBy(...authorityNames(domains))).toEqual(domains);
  }
  expect(authorityNames(TRUST_DOMAINS)).toEqual(['cluster', 'etcd', 'front-proxy']);
});
