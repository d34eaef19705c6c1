import { type Cluster, profileIdentity, nodePlaceholders } from '../../cluster/cluster.ts';
import { PUBLIC_MODE } from '../../cluster/layout.ts';
import type { NodeConfig } from '../../cluster/config/schema.ts';
import { type Placeholders, resolveIdentity } from '../../profiles/identity.ts';
import { groupBy, unique } from '../../support/collections.ts';
import type { Certificate } from '../../x509/certificate.ts';
import { attributeOid, kubernetesUser } from '../../x509/name.ts';
import { type LeavesByProfile, sanValues } from './nodes.ts';
import { identityDifference } from '../apply/differences.ts';

/** A leaf of the tree, and the node that it is for. */
interface Sample {
  profile: string;
  certificate: Certificate;
  node?: NodeConfig;
}

const NAME_FIELDS: Record<string, string> = {
  C: 'C',
  ST: 'ST',
  L: 'L',
  O: 'O',
  OU: 'OU',
  emailAddress: 'E',
};
const NODE_HOSTS = ['${node}', '${addresses}', '${nodeSANs}'];

const samplePlaceholders = ({ node }: Sample): Placeholders => (node ? nodePlaceholders(node) : {});

/** Where the tree's leaves are not what a profile describes, drafts a profile that describes them. */
export function draftAdoptedProfiles(
  cluster: Cluster,
  shared: LeavesByProfile,
  byNode: Map<string, LeavesByProfile>,
): void {
  const toSamples = (leaves: LeavesByProfile, node?: NodeConfig): Sample[] =>
    Array.from(leaves, ([profile, { certificate }]) => ({ profile, certificate, node }));
  const all = [
    ...toSamples(shared),
    ...cluster.config.nodes.flatMap((node) => toSamples(byNode.get(node.name)!, node)),
  ];
  for (const [name, samples] of groupBy(all, ({ profile }) => profile)) {
    const path = `profiles/${name}.json`;
    const fits = (sample: Sample): boolean =>
      !identityDifference(
        sample.certificate,
        profileIdentity(cluster, name, samplePlaceholders(sample)),
      );
    if (cluster.draft.read(path) || samples.every(fits)) continue;

    const { description, usages, issuer } = cluster.profiles.get(name);
    const extended = samples[0]!.certificate.extendedUsages?.filter((usage) => !/^\d/.test(usage));
    const profile = {
      description,
      ...inferSubject(samples),
      hosts: inferHosts(cluster, samples),
      usages: extended?.length ? ['signing', 'key encipherment', ...extended] : usages,
      issuer,
    };
    const text = `${JSON.stringify(profile, null, 2)}\n`;
    cluster.draft.write(path, text, 'keeps the subject and names in use', { mode: PUBLIC_MODE });
  }
}

function inferSubject(samples: Sample[]): object {
  const { attributes } = samples[0]!.certificate.subject;
  return {
    CN: inferCommonName(samples),
    serialnumber: attributes.findLast(({ type }) => type === 'serialNumber')?.value,
    names: attributes
      .filter(({ type }) => type !== 'CN' && type !== 'serialNumber')
      .map(({ type, value }) =>
        NAME_FIELDS[type]
          ? { [NAME_FIELDS[type]]: value }
          : { OID: { [attributeOid(type)]: value } },
      ),
  };
}

/** With `${node}` for the node's name, so that the next node does not get this one's identity. */
function inferCommonName(samples: Sample[]): string {
  const { certificate, node, profile } = samples[0]!;
  const user = kubernetesUser(certificate.subject) ?? '';
  if (!node) return user;
  if (profile.startsWith('kubelet-') && user.startsWith('system:node:'))
    return 'system:node:${node}';
  const isSameOnAllNodes =
    samples.length > 1 &&
    samples.every((other) => kubernetesUser(other.certificate.subject) === user);
  const isNamedAfterNode = /^(kubelet-|etcd-(peer|server))/.test(profile) || samples.length > 1;
  if (isSameOnAllNodes || !(isNamedAfterNode || user === node.name)) return user;
  const start = user.toLowerCase().lastIndexOf(node.name);
  return start < 0
    ? user
    : `${user.slice(0, start)}\${node}${user.slice(start + node.name.length)}`;
}

function inferHosts(cluster: Cluster, samples: Sample[]): string[] {
  const { profile: name, node } = samples[0]!;
  const profile = cluster.profiles.get(name);
  const namesFor = (hosts: string[], sample: Sample): string[] =>
    resolveIdentity(
      { ...profile, hosts },
      { ...cluster.placeholders, ...samplePlaceholders(sample) },
    ).sans.map(({ value }) => value.toLowerCase());
  const has = (sample: Sample, names: string[]): boolean =>
    names.every((value) => sanValues(sample.certificate).includes(value));
  const isNamed = samples.some(({ certificate }) => sanValues(certificate).length > 0);
  const candidates = unique([...profile.hosts, ...(node && isNamed ? NODE_HOSTS : [])]);

  // A kubelet must never get another node's names, even if its certificate is then reissued.
  const isKubelet = name.startsWith('kubelet-');
  const kept = candidates.filter((host) => {
    const fits = (sample: Sample): boolean => has(sample, namesFor([host], sample));
    return isKubelet ? samples.some(fits) : samples.every(fits);
  });
  const leftOver = samples.map((sample) => {
    const covered = namesFor(isKubelet ? [...kept, ...NODE_HOSTS] : kept, sample);
    return sanValues(sample.certificate).filter((value) => !covered.includes(value));
  });
  const added = isKubelet
    ? leftOver[0]!.filter((value) => samples.every((sample) => has(sample, [value])))
    : leftOver.flat();
  return unique([...kept, ...added]);
}
