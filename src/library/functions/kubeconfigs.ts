import { ENTRY_KINDS } from '../../kubeconfig/load.ts';
import type { NewContext } from '../../kubeconfig/new-entries.ts';
import {
  createKubeconfig as createKubeconfigOperation,
  mergeKubeconfigs as mergeKubeconfigsOperation,
  useKubeconfigContext as useKubeconfigContextOperation,
  setKubeconfigContext as setKubeconfigContextOperation,
  renameKubeconfigEntry as renameKubeconfigEntryOperation,
  removeKubeconfigContexts as removeKubeconfigContextsOperation,
  flattenKubeconfig as flattenKubeconfigOperation,
} from '../../operations/kubeconfig/edit.ts';
import { extractKubeconfig as extractKubeconfigOperation } from '../../operations/kubeconfig/extract.ts';
import { listKubeconfigContexts as listKubeconfigContextsOperation } from '../../operations/kubeconfig/list.ts';
import { guard, guardSync } from '../guard.ts';
import {
  boolean,
  date,
  stringRecord,
  object,
  oneOf,
  requiredOption,
  signal,
  string,
  strings,
} from '../rules.ts';
import { OUTPUT_RULES } from '../shared-options.ts';

const EDIT = { kubeconfig: string, dryRun: boolean, stateDir: string, signal };
const EXEC = object<NonNullable<NewContext['exec']>>({
  command: requiredOption(string),
  args: strings,
  env: stringRecord(),
  apiVersion: string,
});

export const createKubeconfig = guard(createKubeconfigOperation, {
  ...EDIT,
  name: string,
  cluster: string,
  user: string,
  namespace: string,
  server: string,
  tlsServerName: string,
  caCert: string,
  cert: string,
  key: string,
  tokenFile: string,
  exec: EXEC,
  byPath: boolean,
  use: boolean,
  overwrite: boolean,
});

export const mergeKubeconfigs = guard(mergeKubeconfigsOperation, {
  ...EDIT,
  files: requiredOption(strings),
});

export const useKubeconfigContext = guard(useKubeconfigContextOperation, {
  ...EDIT,
  context: requiredOption(string),
});

export const setKubeconfigContext = guard(setKubeconfigContextOperation, {
  ...EDIT,
  context: string,
  namespace: string,
  server: string,
});

export const renameKubeconfigEntry = guard(renameKubeconfigEntryOperation, {
  ...EDIT,
  from: requiredOption(string),
  to: requiredOption(string),
  kind: oneOf(ENTRY_KINDS),
});

export const removeKubeconfigContexts = guard(removeKubeconfigContextsOperation, {
  ...EDIT,
  contexts: requiredOption(strings),
});

export const flattenKubeconfig = guard(flattenKubeconfigOperation, { ...EDIT, contexts: strings });

export const extractKubeconfig = guard(extractKubeconfigOperation, {
  ...OUTPUT_RULES,
  kubeconfig: string,
  context: string,
  out: requiredOption(string),
});

export const listKubeconfigContexts = guardSync(listKubeconfigContextsOperation, {
  kubeconfig: string,
  now: date,
});
