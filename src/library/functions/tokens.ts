import {
  addStaticToken as addStaticTokenOperation,
  importPasswordFile as importPasswordFileOperation,
  rotateStaticTokens as rotateStaticTokensOperation,
  removeStaticTokens as removeStaticTokensOperation,
  listStaticTokens as listStaticTokensOperation,
} from '../../operations/token/static.ts';
import { createBootstrapToken as createBootstrapTokenOperation } from '../../operations/token/bootstrap-create.ts';
import { listBootstrapTokens as listBootstrapTokensOperation } from '../../operations/token/bootstrap-list.ts';
import { createServiceAccountToken as createServiceAccountTokenOperation } from '../../operations/token/service-account-create.ts';
import { verifyServiceAccountToken as verifyServiceAccountTokenOperation } from '../../operations/token/service-account-verify.ts';
import { execCredential as execCredentialOperation } from '../../operations/credential/exec.ts';
import { credentialKubeconfig as credentialKubeconfigOperation } from '../../operations/credential/kubeconfig.ts';
import { guard } from '../guard.ts';
import { boolean, date, requiredOption, signal, string, strings } from '../rules.ts';
import { CHANGE_RULES, passphrase } from '../shared-options.ts';

const STATIC = { ...CHANGE_RULES, file: string, stateDir: string };
const SERVICE_ACCOUNT = { dir: string, passphrase, issuer: string, audiences: strings, now: date };
const CREDENTIAL = {
  dir: string,
  caCert: string,
  caKey: string,
  profile: string,
  user: string,
  groups: strings,
  expiry: string,
};

export const addStaticToken = guard(addStaticTokenOperation, {
  ...STATIC,
  user: requiredOption(string),
  uid: string,
  groups: strings,
});

export const importPasswordFile = guard(importPasswordFileOperation, {
  ...STATIC,
  passwordFile: requiredOption(string),
});

export const rotateStaticTokens = guard(rotateStaticTokensOperation, {
  ...STATIC,
  users: requiredOption(strings),
});

export const removeStaticTokens = guard(removeStaticTokensOperation, {
  ...STATIC,
  users: requiredOption(strings),
});

export const listStaticTokens = guard(listStaticTokensOperation, { dir: string, file: string });

export const createBootstrapToken = guard(createBootstrapTokenOperation, {
  alsoWrite: strings,
  dir: string,
  caCert: string,
  server: string,
  out: string,
  expiry: string,
  groups: strings,
  description: string,
  dryRun: boolean,
  now: date,
  signal,
});

export const listBootstrapTokens = guard(listBootstrapTokensOperation, {
  dir: string,
  paths: strings,
  now: date,
});

export const createServiceAccountToken = guard(createServiceAccountTokenOperation, {
  ...SERVICE_ACCOUNT,
  key: string,
  from: string,
  name: string,
  namespace: string,
  uid: string,
  expiry: string,
});

export const verifyServiceAccountToken = guard(verifyServiceAccountTokenOperation, {
  ...SERVICE_ACCOUNT,
  tokenFile: requiredOption(string),
  keys: strings,
});

export const execCredential = guard(execCredentialOperation, {
  ...CREDENTIAL,
  passphrase,
  execInfo: string,
  now: date,
});

export const credentialKubeconfig = guard(credentialKubeconfigOperation, {
  ...CREDENTIAL,
  command: string,
  server: string,
  passphraseFile: string,
});
