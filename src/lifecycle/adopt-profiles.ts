import { type Cluster, findNode, identityOf, nodePlaceholders } from '../cluster/cluster.ts';
import { PUBLIC_MODE } from '../cluster/layout.ts';
import { type Placeholders, resolveIdentity } from '../profiles/identity.ts';
import { unique } from '../support/collections.ts';
import type { Certificate } from '../x509/certificate.ts';
import { attributeOid } from '../x509/name.ts';
import { identityDifference } from './apply-differences.ts';

/** A leaf of the tree, and the node that it is for. */
export interface Sample {
  certificate: Certificate;
  node?: string;
}

const NAME_FIELDS: Record<string, string> = {
  C: 'C',
  ST: 'ST',
  L: 'L',
  O: 'O',
  OU: 'OU',
  emailAddress: 'E',
};

/** Where the tree's leaves are not what a profile describes, drafts a profile that describes them. */
export function draftAdoptedProfile(cluster: Cluster, name: string, samples: Sample[]): void {
  const path = `profiles/${name}.json`;
  const ownOf = ({ node }: Sample): Placeholders =>
    node === undefined ? {} : nodePlaceholders(findNode(cluster, node));
  const fits = (sample: Sample): boolean =>
    !identityDifference(sample.certificate, identityOf(cluster, name, ownOf(sample)));
  if (cluster.draft.read(path) || samples.every(fits)) return;

  const builtIn = cluster.profiles.get(name);
  const namesFor = (hosts: string[], sample: Sample): string[] =>
    resolveIdentity({ ...builtIn, hosts }, { ...cluster.placeholders, ...ownOf(sample) }).sans.map(
      ({ value }) => value,
    );
  const namesIn = ({ certificate }: Sample): string[] =>
    certificate.sans.filter(({ type }) => type !== 'other').map(({ value }) => value.toLowerCase());
  const kept = builtIn.hosts.filter((host) =>
    samples.every((sample) =>
      namesFor([host], sample).every((value) => namesIn(sample).includes(value)),
    ),
  );
  const added = samples.flatMap((sample) =>
    namesIn(sample).filter((value) => !namesFor(kept, sample).includes(value)),
  );

  const { certificate, node } = samples[0]!;
  const general = (value: string): string =>
    value === node || value === `system:node:${node}`
      ? `${value.slice(0, -node!.length)}\${node}`
      : value;
  const { attributes } = certificate.subject;
  const only = (wanted: string): string | undefined =>
    attributes.findLast(({ type }) => type === wanted)?.value;
  const extended = certificate.extendedUsages?.filter((usage) => !/^\d/.test(usage));
  const profile = {
    description: builtIn.description,
    CN: general(only('CN') ?? ''),
    serialnumber: only('serialNumber'),
    names: attributes
      .filter(({ type }) => type !== 'CN' && type !== 'serialNumber')
      .map(({ type, value }) =>
        NAME_FIELDS[type]
          ? { [NAME_FIELDS[type]]: value }
          : { OID: { [attributeOid(type)]: value } },
      ),
    hosts: unique([...kept, ...added]),
    usages: extended?.length ? ['signing', 'key encipherment', ...extended] : builtIn.usages,
    issuer: builtIn.issuer,
  };
  cluster.draft.write(
    path,
    `${JSON.stringify(profile, null, 2)}\n`,
    'keeps the subject and names in use',
    PUBLIC_MODE,
  );
}
