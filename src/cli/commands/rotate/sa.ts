import type { RotationStep } from '../../../lifecycle/rotate/state.ts';
import { rotateServiceAccountKey } from '../../../operations/rotate.ts';
import { defineCommand } from '../../command.ts';
import {
  reportSavedRollout,
  reportStage,
  rotateFlags,
  rotateOptions,
} from '../../options/rotate.ts';

const STEP_ALIASES = new Map([
  ['publish', 'start'],
  ['promote', 'switch'],
  ['retire', 'finish'],
]);

export default defineCommand({
  operands: 'start|switch|finish|abort|show [PATH...]',
  details:
    'start (or publish) has the API servers accept a new key; switch (promote) signs tokens with ' +
    'it; finish (retire) drops the old. abort goes back, after switch in two runs. A CA or TLS key ' +
    'that also signs tokens is left as it is, and the tokens get a key of their own. show prints ' +
    "the last stage's roll-out again.",
  flags: {
    key: {
      value: 'FILE',
      describe: 'The key that signs tokens now, if no manifest or unit names it',
    },
    ...rotateFlags,
  },
  examples: [
    ['pki rotate sa start', 'Publish a new key'],
    ['pki rotate sa switch', 'Once that is rolled out, sign with it'],
    ['pki rotate sa finish', 'Once pods have new tokens, drop the old key'],
    ['pki rotate sa start certs --key certs/ca-key.pem', 'Stop signing tokens with the CA key'],
  ],
  async run(flags, [stepName, ...paths], terminal) {
    if (stepName === 'show') return reportSavedRollout('sa', flags, paths, terminal);
    const step = (STEP_ALIASES.get(stepName!) ?? stepName) as RotationStep;
    const options = { ...rotateOptions(flags, paths, terminal), key: flags.key };
    return reportStage(await rotateServiceAccountKey(step, options), flags, terminal);
  },
});
