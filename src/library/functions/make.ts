import { COMPONENTS, NODE_ROLES } from '../../kubernetes/components.ts';
import { init as initOperation, type NodeOptions } from '../../operations/init.ts';
import { apply as applyOperation } from '../../operations/apply.ts';
import {
  issue as issueOperation,
  issueMany as issueManyOperation,
} from '../../operations/issue.ts';
import type { CertificateOptions } from '../../lifecycle/issue/batch.ts';
import { flags as flagsOperation } from '../../operations/flags.ts';
import { ISSUERS } from '../../profiles/schema.ts';
import { KEY_ALGORITHMS, type KeyAlgorithm } from '../../x509/keys.ts';
import { guard, guardSync, guardWithArgument } from '../guard.ts';
import { arrayOf, boolean, object, oneOf, requiredOption, string, strings } from '../rules.ts';
import { CHANGE_RULES } from '../shared-options.ts';

const NODE = object<NodeOptions>({
  name: requiredOption(string),
  addresses: strings,
  roles: arrayOf(oneOf(NODE_ROLES)),
  join: oneOf(['certificate', 'token']),
});
const CERTIFICATE = {
  profile: requiredOption(string),
  out: requiredOption(string),
  cn: string,
  groups: strings,
  sans: strings,
  node: string,
  expiry: string,
  keyAlgorithm: oneOf<KeyAlgorithm>(KEY_ALGORITHMS),
  csr: string,
  issuer: oneOf(ISSUERS),
};
const SIGNING = { ...CHANGE_RULES, caCert: string, caKey: string, overwrite: boolean };

export const init = guard(initOperation, {
  ...CHANGE_RULES,
  name: string,
  endpoint: string,
  nodes: arrayOf(NODE),
  from: strings,
  rootfs: string,
  tokenKey: string,
  configOnly: boolean,
});

export const apply = guard(applyOperation, {
  ...CHANGE_RULES,
  retireKeys: arrayOf(string),
  samePerson: arrayOf(string),
});

export const issue = guard(issueOperation, { ...CERTIFICATE, ...SIGNING });

export const issueMany = guardWithArgument(
  issueManyOperation,
  ['requests', arrayOf(object<CertificateOptions>(CERTIFICATE))],
  SIGNING,
);

export const flags = guardSync(flagsOperation, {
  dir: string,
  component: requiredOption(oneOf(COMPONENTS)),
  node: string,
  installDir: string,
});
