import * as v from 'valibot';
import { isRecord } from '../../support/collections.ts';
import { mapping } from '../../support/validate.ts';
import { choice, either, filledList, preset } from './fields.ts';

const resource = v.pipe(
  v.string(),
  v.regex(
    /^(\*\.\*?|(\*\.)?[a-z0-9][a-z0-9.-]*)$/,
    'must be a lowercase plural name, such as secrets or deployments.apps',
  ),
);

const settingsSchema = mapping({
  resources: preset('What is encrypted.', filledList(resource), ['secrets']),
  // aescbc is open to padding oracles, and an aesgcm key wears out after 200,000 writes.
  provider: preset('The cipher.', choice(['secretbox', 'aescbc', 'aesgcm']), 'secretbox'),
});
export type EncryptionConfig = v.InferOutput<typeof settingsSchema>;

const switchSchema = v.pipe(
  v.boolean(),
  v.transform((isOn) => isOn && v.parse(settingsSchema, {})),
);

export const encryptionSchema = either(isRecord, settingsSchema, switchSchema);
