import type { Progress } from '../support/progress.ts';
import type { Passphrase } from '../x509/key-files.ts';
import { boolean, callback, date, signal, string, stringOrCallback, strings } from './rules.ts';

// The rules for options that several groups of functions take.

export const passphrase = stringOrCallback<Passphrase>();
export const onProgress = callback<Progress>();

export const CHANGE_RULES = {
  dir: string,
  alsoWrite: strings,
  dryRun: boolean,
  passphrase,
  onProgress,
  now: date,
  signal,
};
export const PATH_RULES = { paths: strings, dir: string, rootfs: string };
export const OUTPUT_RULES = { overwrite: boolean, dryRun: boolean, signal };
