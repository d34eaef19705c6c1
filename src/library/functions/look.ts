import { inspect as inspectOperation } from '../../operations/inspect.ts';
import { status as statusOperation } from '../../operations/status/status.ts';
import { doctor as doctorOperation } from '../../operations/doctor.ts';
import { guard } from '../guard.ts';
import { boolean, date, required, signal, string, strings } from '../rules.ts';
import { onProgress, passphrase, PATHS } from '../shared-options.ts';

export const inspect = guard(inspectOperation, {
  inputs: required(strings),
  rootfs: string,
  keys: strings,
  serverName: string,
  passphrase,
  verbose: boolean,
  now: date,
  signal,
});

export const status = guard(statusOperation, {
  ...PATHS,
  within: string,
  serial: string,
  fingerprint: string,
  now: date,
  onProgress,
  signal,
});

export const doctor = guard(doctorOperation, {
  ...PATHS,
  error: string,
  live: boolean,
  now: date,
  onProgress,
  signal,
});
