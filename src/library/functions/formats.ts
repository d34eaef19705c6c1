import { exportNode as exportNodeOperation } from '../../operations/export/node.ts';
import { exportCfssl as exportCfsslOperation } from '../../operations/export/cfssl.ts';
import { exportJwks as exportJwksOperation } from '../../operations/export/jwks.ts';
import { exportPkcs12 as exportPkcs12Operation } from '../../operations/export/pkcs12.ts';
import { exportSecret as exportSecretOperation } from '../../operations/export/secret.ts';
import {
  exportSystemd as exportSystemdOperation,
  exportRenewTimer as exportRenewTimerOperation,
} from '../../operations/export/systemd.ts';
import { cfssl as cfsslOperation } from '../../operations/cfssl.ts';
import { cfssljson as cfssljsonOperation } from '../../operations/cfssljson.ts';
import { guard } from '../guard.ts';
import { boolean, date, namedStrings, required, string, strings, signal } from '../rules.ts';
import { CHANGE, OUTPUT, passphrase } from '../shared-options.ts';

const PAIR = {
  ...OUTPUT,
  source: required(string),
  key: string,
  ca: string,
  context: string,
  dir: string,
  passphrase,
  now: date,
  name: string,
  out: string,
};
const UNITS = { ...OUTPUT, dir: string, out: string };

export const exportNode = guard(exportNodeOperation, {
  ...CHANGE,
  node: required(string),
  out: string,
  overwrite: boolean,
});

export const exportCfssl = guard(exportCfsslOperation, {
  ...OUTPUT,
  dir: string,
  node: string,
  out: required(string),
  passphrase,
});

export const exportJwks = guard(exportJwksOperation, {
  ...OUTPUT,
  dir: string,
  keys: strings,
  passphrase,
  issuer: string,
  jwksUri: string,
  discovery: boolean,
  out: string,
});

export const exportPkcs12 = guard(exportPkcs12Operation, {
  ...PAIR,
  password: required(passphrase),
});

export const exportSecret = guard(exportSecretOperation, { ...PAIR, namespace: string });

export const exportSystemd = guard(exportSystemdOperation, {
  ...UNITS,
  node: string,
  installDir: string,
  binDir: string,
});

export const exportRenewTimer = guard(exportRenewTimerOperation, {
  ...UNITS,
  paths: strings,
  exec: string,
  within: string,
  passphraseFile: string,
  program: string,
});

export const cfssl = guard(cfsslOperation, {
  args: required(strings),
  env: namedStrings<Record<string, string | undefined>>(),
  passphrase,
  now: date,
  signal,
});

export const cfssljson = guard(cfssljsonOperation, {
  input: required(string),
  inputName: string,
  base: string,
  bare: boolean,
  stdout: boolean,
  dryRun: boolean,
});
