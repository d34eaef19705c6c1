import type { Cluster } from '../../cluster/cluster.ts';
import type { CredentialDestination } from '../../cluster/wanted/credentials.ts';
import { PUBLIC_MODE } from '../../cluster/layout.ts';
import type { YamlEdit } from '../../yaml/edit-model.ts';
import {
  embeddedItem,
  type Kubeconfig,
  parseKubeconfig,
  selectContext,
} from '../../kubeconfig/read.ts';
import { certificateUser, embed, renderKubeconfig } from '../../kubeconfig/write.ts';
import { unlessDamaged } from '../../support/errors.ts';
import { type Certificate, readCertificates } from '../../x509/certificate.ts';

// Reads and writes a credential at its destination in a cluster folder.

/** A certificate, with any chain after it, and its key. */
export interface PemPair {
  certificate: string;
  key: string | undefined;
}

/** What a destination contains now. A field is absent if it is missing or cannot be parsed. */
export interface ExistingCredential extends Partial<PemPair> {
  parsed?: Certificate;
  kubeconfig?: Kubeconfig;
}

export function readExistingCredential(
  cluster: Cluster,
  destination: CredentialDestination,
): ExistingCredential {
  const { draft } = cluster;
  if (destination.kind === 'pair') {
    return withParsedCertificate({
      certificate: draft.readText(`${destination.stem}.crt`),
      key: draft.readText(`${destination.stem}.key`),
    });
  }
  const bytes = draft.read(destination.path);
  const read = (): ExistingCredential => {
    const kubeconfig = parseKubeconfig(bytes!, destination.path);
    const own = kubeconfig.data.contexts.find(
      ({ name }) => name === `${destination.userName}@${cluster.name}`,
    );
    const { user = {} } = selectContext(kubeconfig, own?.name);
    const certificate = embeddedItem(user, 'client-certificate')?.toString();
    return withParsedCertificate({
      kubeconfig,
      certificate,
      key: embeddedItem(user, 'client-key')?.toString(),
    });
  };
  return (bytes && unlessDamaged(read)) ?? {};
}

export function withParsedCertificate(existing: ExistingCredential): ExistingCredential {
  const { certificate } = existing;
  return {
    ...existing,
    parsed: certificate ? unlessDamaged(() => readCertificates(certificate)[0]) : undefined,
  };
}

/** The text that a kubeconfig should have and why, or `undefined` if it is right as it stands. */
export async function kubeconfigUpdate(
  cluster: Cluster,
  destination: CredentialDestination & { kind: 'kubeconfig' },
  existing: ExistingCredential,
  wanted: { pems: PemPair; trust: string },
): Promise<{ content: string | Buffer; reason: string } | undefined> {
  const { userName, namespace } = destination;
  const { endpoint: server } = cluster.config;
  const user = certificateUser(wanted.pems.certificate, wanted.pems.key);
  const entries = findOwnEntries(cluster, userName, existing, wanted.pems);
  if (!entries) {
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
      reason: existing.kubeconfig ? "its entries' names changed" : 'new',
    };
  }

  // Edited in place, which keeps what its holder has added: a namespace, a proxy, comments.
  const kubeconfig = existing.kubeconfig!;
  const edits: YamlEdit[] = [];
  let reason: string | undefined;
  const set = (kind: 'cluster' | 'user', key: string, value: unknown, why: string): void => {
    const index = entries[kind];
    const entry = kubeconfig.data[`${kind}s`][index]![kind] as Record<string, unknown>;
    if (entry[key] === value) return;
    edits.push({ path: [`${kind}s`, index, kind, key], value });
    // kubectl refuses an item that is given both as data and as a path.
    if (key.endsWith('-data'))
      edits.push({ path: [`${kind}s`, index, kind, key.replace('-data', '')] });
    reason ??= why;
  };
  set('cluster', 'server', server, 'the endpoint changed');
  set('cluster', 'certificate-authority-data', embed(wanted.trust), 'the trusted CAs changed');
  // A key that its holder added stays, as long as the certificate does.
  if (
    existing.certificate !== wanted.pems.certificate ||
    (wanted.pems.key && existing.key !== wanted.pems.key)
  ) {
    for (const [key, value] of Object.entries(user))
      set('user', key, value, 'its certificate changed');
  }
  if (reason === undefined) return undefined;
  const { editYaml } = await import('../../yaml/edit.ts');
  return {
    content: await editYaml(
      cluster.draft.read(destination.path)!,
      kubeconfig.source.file,
      'kubernetes',
      edits,
    ),
    reason,
  };
}

/** The indexes of the entries that are ours: by their names, or if renamed, by the certificate. */
function findOwnEntries(
  cluster: Cluster,
  userName: string,
  existing: ExistingCredential,
  pems: PemPair,
): Record<'cluster' | 'user', number> | undefined {
  if (!existing.kubeconfig) return undefined;
  const { clusters, users, contexts, 'current-context': current } = existing.kubeconfig.data;
  const isStillOurs =
    existing.certificate === pems.certificate && cluster.name === cluster.applied.name;
  const renamed = isStillOurs ? contexts.find(({ name }) => name === current)?.context : undefined;
  return [{ cluster: cluster.name, user: `${userName}@${cluster.name}` }, renamed]
    .map((names) => ({
      cluster: clusters.findIndex(({ name }) => name === names?.cluster),
      user: users.findIndex(({ name }) => name === names?.user),
    }))
    .find((found) => found.cluster >= 0 && found.user >= 0);
}

export function writePair({ draft }: Cluster, stem: string, pems: PemPair, reason: string): void {
  draft.write(`${stem}.crt`, pems.certificate, reason, { mode: PUBLIC_MODE });
  if (pems.key) draft.write(`${stem}.key`, pems.key, reason);
}
