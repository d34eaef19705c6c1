import { PkiError } from '../support/errors.ts';
import { decodeText, readBytes } from '../support/files.ts';
import { abridge } from '../support/text.ts';
import { option } from '../support/wording.ts';
import { decodeYaml } from '../yaml/encoding.ts';
import { invalidValueError } from '../yaml/validate.ts';
import { type BootstrapSecret, readBootstrapSecret } from '../tokens/bootstrap.ts';
import { type AbacLine, isAbacFile, readAbac } from './abac.ts';
import { type ScheduledPod, readPod } from './pods.ts';
import { filesUnder, type Manifest, readManifests } from '../yaml/manifests.ts';
import {
  type RbacBinding,
  rbacObjectKey,
  RBAC_GROUP,
  RBAC_KINDS,
  readBinding,
  readRole,
  type RbacRole,
} from './rbac-objects.ts';

/** All that is known of a cluster's authorization. */
export interface AccessPolicy {
  /**
   * Roles and bindings are keyed by `namespace/name`. Cluster-wide ones have an empty namespace.
   */
  roles: Map<string, RbacRole>;
  bindings: Map<string, RbacBinding>;
  /** Absent if no ABAC file was supplied. */
  abac?: AbacLine[];
  pods: ScheduledPod[];
  bootstrapSecrets: BootstrapSecret[];
  warnings: string[];
}

const RBAC_KIND = /^(cluster)?role(binding)?$/i;

/** Reads files and folders in order; as in `kubectl apply`, the last object of a name counts. */
export function loadPolicy(paths: string[]): AccessPolicy {
  const policy: AccessPolicy = {
    roles: new Map(),
    bindings: new Map(),
    pods: [],
    bootstrapSecrets: [],
    warnings: [],
  };
  const withoutNamespace: string[] = [];
  for (const file of paths.flatMap(filesUnder)) {
    const bytes = readBytes(file);
    if (isAbacFile(decodeText(bytes))) {
      const lines = readAbac(bytes, file, (warning) => policy.warnings.push(warning));
      policy.abac = (policy.abac ?? []).concat(lines);
      continue;
    }
    const manifests = readManifests(bytes, file);
    if (
      !manifests.some(({ kind }) => kind) &&
      /\b(subjects|rules|Policy)\b/.test(decodeYaml(bytes, file))
    ) {
      policy.warnings.push(
        `${file} is passed over: it is neither Kubernetes objects nor ABAC lines`,
      );
    }
    for (const manifest of manifests) addManifest(policy, manifest, withoutNamespace);
  }
  if (withoutNamespace.length > 0) {
    policy.warnings.push(
      `taken to be in namespace default, for naming none: ${abridge(withoutNamespace)}`,
    );
  }
  return policy;
}

export const hasRbac = ({ roles, bindings }: AccessPolicy): boolean =>
  roles.size + bindings.size > 0;

/** Loads the paths that the user gave, and fails if they hold no policy at all. */
export function loadGivenPolicy(paths: string[]): AccessPolicy {
  const policy = loadPolicy(paths);
  const { abac, pods, bootstrapSecrets } = policy;
  if (hasRbac(policy) || abac || pods.length + bootstrapSecrets.length > 0) return policy;
  throw new PkiError('UNRECOGNIZED_INPUT', `${abridge(paths)}: no role, binding or ABAC policy`, {
    hint: `${option('policy')} takes RBAC manifests, what kubectl get prints with -o yaml or -o json, or an ABAC file`,
  });
}

function addManifest(policy: AccessPolicy, manifest: Manifest, withoutNamespace: string[]): void {
  const { kind, apiVersion, value, place } = manifest;
  if (kind === 'Pod' && apiVersion === 'v1') {
    const pod = readPod(value);
    if (pod) policy.pods.push(pod);
  }
  const secret = readBootstrapSecret(value);
  if (secret) policy.bootstrapSecrets.push(secret);
  // Other API groups have kinds named Role too.
  const isCustom =
    apiVersion.includes('.') && !apiVersion.toLowerCase().startsWith('rbac.authoriz');
  if (isCustom || !(RBAC_KIND.test(kind) || apiVersion.startsWith(RBAC_GROUP))) return;
  if (!RBAC_KINDS.some((known) => known === kind)) {
    throw invalidValueError(
      'INVALID_MANIFEST',
      manifest,
      ['kind'],
      `must be one of ${RBAC_KINDS.join(', ')}`,
    );
  }
  const object = kind.endsWith('Binding')
    ? readBinding(kind, manifest, place)
    : readRole(kind, manifest);
  if ('subjects' in object) policy.bindings.set(rbacObjectKey(object), object);
  else policy.roles.set(rbacObjectKey(object), object);
  if (object.namespace && !(value.metadata as { namespace?: string }).namespace) {
    withoutNamespace.push(`${kind} ${object.name}`);
  }
}
