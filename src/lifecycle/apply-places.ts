import type { Cluster } from '../cluster/cluster.ts';
import type { Place } from '../cluster/credentials.ts';
import { PUBLIC_MODE } from '../cluster/layout.ts';
import {
  embeddedItem,
  type Kubeconfig,
  parseKubeconfig,
  selectContext,
} from '../kubeconfig/read.ts';
import { certificateUser, embed, renderKubeconfig } from '../kubeconfig/write.ts';
import { PkiError } from '../support/errors.ts';
import { renderDocument } from '../support/yaml.ts';
import { type Certificate, readCertificates } from '../x509/certificate.ts';

// Reads and writes a credential at its place in a cluster folder.

/** A certificate, with any chain after it, and its key. */
export interface Pems {
  certificate: string;
  key: string | undefined;
}

/** What a place holds. A part is absent if it is missing there or cannot be parsed. */
export interface Held extends Partial<Pems> {
  parsed?: Certificate;
  kubeconfig?: Kubeconfig;
}

export function unlessDamaged<T>(read: () => T): T | undefined {
  try {
    return read();
  } catch (error) {
    if (error instanceof PkiError) return undefined;
    throw error;
  }
}

export function readPlace(cluster: Cluster, place: Place): Held {
  const { draft } = cluster;
  if (place.kind === 'pair') {
    return withParsed({
      certificate: draft.readText(`${place.stem}.crt`),
      key: draft.readText(`${place.stem}.key`),
    });
  }
  const text = draft.readText(place.path);
  const read = (): Held => {
    const kubeconfig = parseKubeconfig(text!, place.path);
    const own = kubeconfig.data.contexts.find(
      ({ name }) => name === `${place.userName}@${cluster.name}`,
    );
    const { user = {} } = selectContext(kubeconfig, own?.name);
    const certificate = embeddedItem(user, 'client-certificate')?.toString();
    return withParsed({
      kubeconfig,
      certificate,
      key: embeddedItem(user, 'client-key')?.toString(),
    });
  };
  return (text === undefined ? undefined : unlessDamaged(read)) ?? {};
}

export function withParsed(held: Held): Held {
  const { certificate } = held;
  return {
    ...held,
    parsed: certificate ? unlessDamaged(() => readCertificates(certificate)[0]) : undefined,
  };
}

/** The text that a kubeconfig should have and why, or `undefined` if it is right as it stands. */
export function kubeconfigUpdate(
  cluster: Cluster,
  place: Place & { kind: 'kubeconfig' },
  held: Held,
  wanted: { pems: Pems; trust: string },
): { content: string; reason: string } | undefined {
  const { userName, namespace } = place;
  const { endpoint: server } = cluster.config;
  const user = certificateUser(wanted.pems.certificate, wanted.pems.key);
  const name = `${userName}@${cluster.name}`;
  const { data, source } = held.kubeconfig ?? {};
  const clusterIndex = data?.clusters.findIndex((entry) => entry.name === cluster.name) ?? -1;
  const userIndex = data?.users.findIndex((entry) => entry.name === name) ?? -1;
  if (!source || clusterIndex < 0 || userIndex < 0) {
    const spec = {
      clusterName: cluster.name,
      server,
      certificateAuthority: wanted.trust,
      userName,
      user,
      namespace,
    };
    return {
      content: renderKubeconfig(spec),
      reason: source ? "the cluster's name changed" : 'new',
    };
  }

  // Edited in place, which keeps what its holder has added: a namespace, a proxy, comments.
  const { document } = source;
  let reason: string | undefined;
  const set = (entry: (string | number)[], key: string, value: unknown, why: string): void => {
    if (value === undefined || document.getIn([...entry, key]) === value) return;
    document.setIn([...entry, key], value);
    // kubectl refuses an item that is given both as data and as a path.
    if (key.endsWith('-data')) document.deleteIn([...entry, key.replace('-data', '')]);
    reason ??= why;
  };
  const clusterEntry = ['clusters', clusterIndex, 'cluster'];
  set(clusterEntry, 'server', server, 'the endpoint changed');
  set(clusterEntry, 'certificate-authority-data', embed(wanted.trust), 'the trusted CAs changed');
  for (const [key, value] of Object.entries(user))
    set(['users', userIndex, 'user'], key, value, 'its certificate changed');
  if (!wanted.pems.key && reason)
    document.deleteIn(['users', userIndex, 'user', 'client-key-data']);
  return reason === undefined ? undefined : { content: renderDocument(document), reason };
}

export function writePair({ draft }: Cluster, stem: string, pems: Pems, reason: string): void {
  draft.write(`${stem}.crt`, pems.certificate, reason, PUBLIC_MODE);
  if (pems.key) draft.write(`${stem}.key`, pems.key, reason);
}
