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
import { boolean, date, stringRecord, requiredOption, string, strings, signal } from '../rules.ts';
import { CHANGE_RULES, OUTPUT_RULES, passphrase } from '../shared-options.ts';

const PAIR = {
  ...OUTPUT_RULES,
  source: requiredOption(string),
  key: string,
  ca: string,
  context: string,
  dir: string,
  passphrase,
  now: date,
  name: string,
  out: string,
};
const UNITS = { ...OUTPUT_RULES, dir: string, out: string };

export const exportNode = guard(exportNodeOperation, {
  ...CHANGE_RULES,
  node: requiredOption(string),
  out: string,
  overwrite: boolean,
});

export const exportCfssl = guard(exportCfsslOperation, {
  ...OUTPUT_RULES,
  dir: string,
  node: string,
  out: requiredOption(string),
  passphrase,
});

export const exportJwks = guard(exportJwksOperation, {
  ...OUTPUT_RULES,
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
  password: requiredOption(passphrase),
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
  args: requiredOption(strings),
  env: stringRecord<Record<string, string | undefined>>(),
  passphrase,
  now: date,
  signal,
});

export const cfssljson = guard(cfssljsonOperation, {
  input: requiredOption(string),
  inputName: string,
  base: string,
  bare: boolean,
  stdout: boolean,
  dryRun: boolean,
});
