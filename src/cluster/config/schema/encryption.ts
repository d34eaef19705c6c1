import * as v from 'valibot';
import { isRecord } from '../../../support/collections.ts';
import { mapping } from '../../../yaml/validate.ts';
import { choice, either, nonEmptyList, withDefault } from './fields.ts';

const resource = v.pipe(
  v.string(),
  v.regex(
    /^(\*\.\*?|(\*\.)?[a-z0-9][a-z0-9.-]*)$/,
    'must be a lowercase plural name, such as secrets or deployments.apps',
  ),
);

/** The API server does not start if one name of a list covers another. */
function hasOverlap(names: string[]): boolean {
  const apiGroup = (name: string): string => name.replace(/^[^.]*\.?/, '');
  const covers = (pattern: string, name: string): boolean =>
    [name, '*.*', `*.${apiGroup(name)}`].includes(pattern);
  return names.some((pattern, i) => names.some((name, j) => i !== j && covers(pattern, name)));
}

const resources = v.pipe(
  nonEmptyList(resource),
  v.maxLength(1000, 'has over 1000 names'),
  v.check((names) => !hasOverlap(names), 'has a name that another covers'),
);

const settingsSchema = mapping({
  resources: withDefault('What is encrypted.', resources, ['secrets']),
  // aescbc is open to padding oracles, and an aesgcm key wears out after 200,000 writes.
  provider: withDefault('The cipher.', choice(['secretbox', 'aescbc', 'aesgcm']), 'secretbox'),
});
export type EncryptionConfig = v.InferOutput<typeof settingsSchema>;

const switchSchema = v.pipe(
  v.boolean(),
  v.transform((isOn) => isOn && v.parse(settingsSchema, {})),
);

export const encryptionSchema = either(isRecord, settingsSchema, switchSchema);
