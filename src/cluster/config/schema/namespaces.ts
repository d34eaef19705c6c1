import * as v from 'valibot';
import { mapping } from '../../../yaml/validate.ts';
import {
  choice,
  uniqueList,
  either,
  isText,
  label,
  list,
  objectName,
  optional,
  anyMapping,
  withDefault,
  required,
} from './fields.ts';

/** A mapping that may also be written as one string, which becomes the value of `key`. */
function withShorthand<T>(
  key: string,
  value: v.GenericSchema<unknown, string>,
  fullSchema: v.GenericSchema<unknown, T>,
): v.GenericSchema<unknown, T> {
  const shorthand = v.pipe(
    value,
    v.transform((given) => v.parse(fullSchema, { [key]: given })),
  );
  return either(isText, shorthand, fullSchema);
}

const level = choice(['privileged', 'baseline', 'restricted']);
const podSecuritySchema = mapping({
  enforce: optional('Pods that break this level are refused.', level),
  warn: optional('Pods that break this level bring a warning.', level),
  audit: optional('Pods that break this level are marked in the audit log.', level),
  version: optional(
    "The Kubernetes version whose rules apply. Default: the server's.",
    v.pipe(v.string(), v.regex(/^(latest|v1\.\d+)$/, 'must be latest, or a version such as v1.34')),
  ),
});

const serviceAccountSchema = mapping({
  name: required(
    'Its name; default is the one that pods get unless they name another.',
    objectName,
  ),
  imagePullSecrets: optional('The Secrets with which its pods pull images.', list(objectName)),
  automountServiceAccountToken: optional('Whether its pods get a token.', v.boolean()),
});

/**
 * Requires `key`, to catch a whole object pasted in place of its spec. The API server would read
 * that as an empty spec, or refuse it much later.
 */
const specWithKey = (key: string): v.GenericSchema<unknown, Record<string, unknown>> =>
  v.pipe(
    anyMapping,
    v.check((value) => key in value, `needs the key ${key}\ngive the object's spec alone`),
  );

const namespaceSchema = mapping({
  name: required('Its name.', label),
  labels: withDefault('Its labels.', v.record(v.string(), v.string()), {}),
  podSecurity: optional(
    'The Pod Security level to enforce, or a level for each mode.',
    withShorthand('enforce', level, podSecuritySchema),
  ),
  serviceAccounts: withDefault(
    'Its service accounts.',
    uniqueList(withShorthand('name', objectName, serviceAccountSchema), ({ name }) => name),
    [],
  ),
  limitRange: optional('The spec of its LimitRange.', specWithKey('limits')),
  resourceQuota: optional('The spec of its ResourceQuota.', specWithKey('hard')),
});
export type NamespaceConfig = v.InferOutput<typeof namespaceSchema>;

export const namespacesSchema = uniqueList(
  withShorthand('name', label, namespaceSchema),
  ({ name }) => name,
);
