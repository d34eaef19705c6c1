import { inspect as inspectOperation } from '../../operations/inspect.ts';
import { status as statusOperation } from '../../operations/status/status.ts';
import { doctor as doctorOperation } from '../../operations/doctor.ts';
import { guard } from '../guard.ts';
import { boolean, date, requiredOption, signal, string, strings } from '../rules.ts';
import { onProgress, passphrase, PATH_RULES } from '../shared-options.ts';

export const inspect = guard(inspectOperation, {
  inputs: requiredOption(strings),
  rootfs: string,
  keys: strings,
  serverName: string,
  passphrase,
  verbose: boolean,
  now: date,
  signal,
});

export const status = guard(statusOperation, {
  ...PATH_RULES,
  within: string,
  serial: string,
  fingerprint: string,
  now: date,
  onProgress,
  signal,
});

export const doctor = guard(doctorOperation, {
  ...PATH_RULES,
  error: string,
  live: boolean,
  now: date,
  onProgress,
  signal,
});
