import * as v from 'valibot';
import { isRecord } from '../support/collections.ts';
import { parseLifetime } from '../support/duration.ts';
import { PkiError } from '../support/errors.ts';
import { didYouMean } from '../support/did-you-mean.ts';
import { mapping, parsedBy } from '../yaml/validate.ts';
import { type Usage, USAGES } from '../x509/extensions.ts';
import { isAcceptedAlgorithm, type KeyAlgorithm } from '../x509/keys.ts';

export const ISSUERS = ['cluster', 'etcd', 'front-proxy'] as const;
export type IssuerName = (typeof ISSUERS)[number];

/** A mapping as Go reads JSON: keys in any letter case, and `null` for absent. */
export function goMapping<const E extends v.ObjectEntries>(
  entries: E,
): v.GenericSchema<unknown, v.InferOutput<ReturnType<typeof mapping<E>>>> {
  const spellings = new Map(Object.keys(entries).map((key) => [key.toLowerCase(), key]));
  const respell = v.rawTransform<unknown, unknown>(({ dataset: { value }, addIssue }) => {
    if (!isRecord(value)) return value;
    const respelt = new Map<string, unknown>();
    for (const [typed, item] of Object.entries(value)) {
      const key = spellings.get(typed.toLowerCase()) ?? typed;
      if (respelt.has(key))
        addIssue({ message: `"${key}" is given twice, in different letter case` });
      if (item !== null) respelt.set(key, item);
    }
    return Object.fromEntries(respelt);
  });
  return v.pipe(v.unknown(), respell, mapping(entries));
}

const USAGE_ALIASES = new Map([
  ['signing', 'digital signature'],
  ['s/mime', 'email protection'],
]);

export function parseUsage(text: string): Usage {
  const name = text.trim().toLowerCase();
  const usage = USAGES.find((known) => known === (USAGE_ALIASES.get(name) ?? name));
  if (usage) return usage;
  throw new PkiError('INVALID_PROFILE', `unknown usage "${text}"`, {
    hint: didYouMean(text, [...USAGE_ALIASES.keys(), ...USAGES]),
  });
}

function algorithmName({ algo = 'ecdsa', size }: { algo?: string; size?: number }): string {
  const family = algo.toLowerCase();
  if (family === 'ed25519') return family;
  return family === 'ecdsa' ? `ecdsa-p${size || 256}` : `${family}-${size || 2048}`;
}

const text = v.optional(v.string());
const lifetime = v.optional(v.pipe(v.string(), parsedBy(parseLifetime)));
const naturalNumber = v.pipe(v.number(), v.safeInteger(), v.minValue(0));
export const oid = v.pipe(
  v.string(),
  v.regex(/^([01]\.[1-3]?\d|2\.\d+)(\.\d+)*$/, 'is not a dotted OID'),
);

/** A cfssl CSR file, plus `description`, `usages`, `issuer` and `expiry`. */
export const profileSchema = goMapping({
  description: text,
  CN: text,
  names: v.optional(
    v.array(
      goMapping({
        C: text,
        ST: text,
        L: text,
        O: text,
        OU: text,
        E: text,
        SerialNumber: text,
        OID: v.optional(v.record(oid, v.string())),
      }),
    ),
    [],
  ),
  serialnumber: text,
  hosts: v.optional(v.array(v.string()), []),
  key: v.optional(
    v.pipe(
      goMapping({ algo: text, size: v.optional(v.number()) }),
      v.transform(algorithmName),
      v.check(isAcceptedAlgorithm, 'must be ecdsa 256, 384 or 521, rsa 2048 to 8192, or ed25519'),
      v.transform((algorithm) => algorithm as KeyAlgorithm),
    ),
  ),
  ca: v.optional(
    goMapping({
      pathlen: v.optional(naturalNumber),
      pathlenzero: v.optional(v.boolean()),
      expiry: lifetime,
      backdate: lifetime,
    }),
  ),
  extensions: v.optional(
    v.array(
      goMapping({
        Id: v.pipe(
          v.array(naturalNumber),
          v.transform((arcs) => arcs.join('.')),
          oid,
        ),
        Critical: v.optional(v.boolean(), false),
        Value: v.pipe(v.string(), v.base64('is not base64')),
      }),
    ),
    [],
  ),
  crl_url: text,
  delegation_enabled: v.optional(v.boolean()),
  usages: v.optional(
    v.pipe(v.array(v.pipe(v.string(), parsedBy(parseUsage))), v.nonEmpty('is empty')),
  ),
  issuer: v.optional(v.pipe(v.string(), v.toLowerCase(), v.picklist(ISSUERS)), 'cluster'),
  expiry: lifetime,
});
