import * as v from 'valibot';
import { parseLifetime } from '../support/duration.ts';
import { mapping, parsedBy } from '../support/validate.ts';
import { parseSan } from '../x509/san.ts';
import {
  parseAddress,
  parseCidr,
  parseDomainName,
  parseEndpoint,
  parseGroupName,
  parseUserName,
} from './values.ts';

export const ROLES = ['control-plane', 'etcd', 'worker'] as const;
export const CLUSTER_KEY_ALGORITHMS = [
  'ecdsa-p256',
  'ecdsa-p384',
  'rsa-2048',
  'rsa-3072',
  'rsa-4096',
] as const;

const parsed = <T>(parse: (text: string) => T): v.GenericSchema<string, T> =>
  v.pipe(v.string(), parsedBy(parse));

/** One of `options`, in any letter case. */
const choice = <const T extends string>(options: readonly T[]): v.GenericSchema<string, T> =>
  v.pipe(v.string(), v.toLowerCase(), v.picklist(options));

/** A list, for which a single value may stand. */
const list = <T>(item: v.GenericSchema<unknown, T>): v.GenericSchema<unknown, T[]> =>
  v.pipe(
    v.unknown(),
    v.transform((value) => (typeof value === 'string' ? [value] : value)),
    v.array(item),
  );

const sans = v.nullish(list(parsed((text) => parseSan(text).value)), []);

const nodeSchema = mapping({
  name: parsed(parseDomainName),
  addresses: v.nullish(list(parsed(parseAddress)), []),
  roles: v.nullish(v.pipe(list(choice(ROLES)), v.nonEmpty('is empty')), ['worker']),
  join: v.nullish(choice(['certificate', 'token']), 'certificate'),
  extraSANs: sans,
});

const userSchema = mapping({
  name: parsed(parseUserName),
  groups: v.nullish(list(parsed(parseGroupName)), []),
  expiry: v.nullish(parsed(parseLifetime)),
});

export const clusterSchema = mapping({
  $schema: v.nullish(v.string()),
  name: v.nullish(parsed(parseGroupName)),
  endpoint: v.nullish(parsed(parseEndpoint)),
  serviceCIDR: v.nullish(list(parsed(parseCidr)), '10.96.0.0/12'),
  dnsDomain: v.nullish(parsed(parseDomainName), 'cluster.local'),
  extraSANs: sans,
  keyAlgorithm: v.nullish(choice(CLUSTER_KEY_ALGORITHMS), 'ecdsa-p256'),
  expiry: v.nullish(parsed(parseLifetime), '1y'),
  caExpiry: v.nullish(parsed(parseLifetime), '10y'),
  serviceAccount: v.nullish(
    mapping({
      issuer: v.nullish(parsed(parseGroupName)),
      keyAlgorithm: v.nullish(choice(CLUSTER_KEY_ALGORITHMS), 'rsa-2048'),
    }),
    {},
  ),
  nodeCAKeys: v.nullish(choice(['signer', 'all', 'none']), 'signer'),
  externalCA: v.nullish(v.boolean(), false),
  nodes: v.pipe(v.array(nodeSchema), v.nonEmpty('is empty')),
  users: v.nullish(v.array(userSchema), []),
});

export type NodeConfig = v.InferOutput<typeof nodeSchema>;
export type UserConfig = v.InferOutput<typeof userSchema>;
export type Role = (typeof ROLES)[number];
