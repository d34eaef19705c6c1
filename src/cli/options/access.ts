import { GET_RBAC_COMMAND } from '../../access/model.ts';
import type { ApiServerOptions } from '../../access/api-server-setup.ts';
import { PkiError } from '../../support/errors.ts';
import type { Flag, Flags, FlagValues } from '../command.ts';
import { dir, json, rootfs } from './flags.ts';

/** The flags that tell whoami, can-i and who-can how the API server is configured. */
export const apiServerSettingFlags = {
  policy: {
    value: 'PATH',
    repeatable: true,
    describe:
      "Manifests, kubectl get's YAML or JSON, or an ABAC file (default: the folder's resources/)",
  },
  dir: {
    ...dir,
    describe: "The cluster folder, or a control plane's /etc/kubernetes (default: the one at hand)",
  },
  rootfs,
  'authorization-mode': {
    value: 'LIST',
    describe: "In place of the API server's, such as Node,RBAC",
  },
  'client-ca-file': { value: 'FILE', describe: "In place of the API server's" },
  'token-auth-file': { value: 'FILE', describe: "In place of the API server's" },
  'service-account-key-file': {
    value: 'FILE',
    repeatable: true,
    describe: "In place of the API server's",
  },
  json,
} as const satisfies Flags;

export const context = {
  value: 'NAME',
  describe: "The kubeconfig's context (default: the current one)",
} as const satisfies Flag;

export const anonymous = {
  describe: 'Ask about a request with no credential',
} as const satisfies Flag;

export const requestFlags = {
  namespace: {
    value: 'NAME',
    alias: 'n',
    describe: "The namespace (default: the context's, else default)",
  },
  'all-namespaces': { alias: 'A', describe: 'Across all namespaces' },
  subresource: { value: 'NAME', describe: 'Such as log, exec or scale' },
} as const satisfies Flags;

export const saveRbacExample: [string, string] = [
  `${GET_RBAC_COMMAND} > rbac.json`,
  "Save the cluster's RBAC, for --policy",
];

/** `morePolicy` holds the extra operands that appear when the shell expands `--policy *.yaml`. */
export function apiServerOptions(
  flags: FlagValues<typeof apiServerSettingFlags>,
  morePolicy: string[] = [],
): ApiServerOptions {
  if (morePolicy.length > 0 && flags.policy.length === 0) {
    throw new PkiError('USAGE', `unexpected argument "${morePolicy[0]}"`, {
      hint: 'name an object as RESOURCE/NAME, and policy files after --policy',
    });
  }
  return {
    policy: [...flags.policy, ...morePolicy],
    dir: flags.dir,
    rootfs: flags.rootfs,
    authorizationMode: flags['authorization-mode'],
    clientCaFile: flags['client-ca-file'],
    tokenAuthFile: flags['token-auth-file'],
    serviceAccountKeyFiles: flags['service-account-key-file'],
  };
}
