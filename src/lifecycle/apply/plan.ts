import { type AppliedState, APPLIED_FILE, shortDigest } from '../../cluster/applied.ts';
import {
  checkServiceAccountPair,
  readAuthorities,
  checkAuthorityKeys,
} from '../../cluster/authorities.ts';
import type { Cluster } from '../../cluster/cluster.ts';
import { nodesWithRole } from '../../cluster/config/config.ts';
import {
  destinationFiles,
  type WantedCredential,
  wantedCredentials,
} from '../../cluster/wanted/credentials.ts';
import type { ChangedFile } from '../../cluster/draft.ts';
import { encryptionNotes } from '../../cluster/wanted/encryption.ts';
import { refuseDroppedEncryptionKeys } from '../../cluster/wanted/encryption-keys.ts';
import { wantedFiles } from '../../cluster/wanted/files.ts';
import { authorityFiles } from '../../cluster/layout.ts';
import { staticTokens } from '../../cluster/wanted/static-tokens.ts';
import { ISSUERS } from '../../profiles/schema.ts';
import type { Rollout } from '../../rollout/model.ts';
import { mapConcurrently } from '../../support/collections.ts';
import type { Progress } from '../../support/progress.ts';
import { count } from '../../support/text.ts';
import { suggest } from '../../support/wording.ts';
import { LOCAL_CONCURRENCY } from '../../x509/signer.ts';
import type { IssuedCredential, RetiredCredential } from './credentials.ts';
import type { ExistingCredential } from './destinations.ts';
import { restoreGitignore } from './new-folder.ts';
import { planRemovals } from './removals.ts';
import { draftRollout, requestsRollout } from './rollout.ts';
import { draftLeafRequest, pendingFiles } from '../outside-ca/leaf-requests.ts';
import { draftKeptRevocations } from '../revocation/kept-revocations.ts';
import { revokeRemovedEtcdAccess } from '../revocation/removed-members.ts';
import { draftRevocationList } from '../revocation/revocation-list.ts';
import { describeForRecord, revokeKeys } from '../revocation/revoke-keys.ts';
import { refuseRevivingCertificates } from '../users/earlier-certificates.ts';
import { draftTokenFiles } from '../tokens/derived-files.ts';
import { planCredentials, draftFiles } from './compare.ts';

export interface ApplyPlan {
  dir: string;
  name: string;
  endpoint: string;
  files: ChangedFile[];
  issued: IssuedCredential[];
  retired: RetiredCredential[];
  /** With `externalCA`, the requests that the outside CA has yet to sign. */
  requests: string[];
  rollout: Rollout;
  notes: string[];
}

export interface ApplyPlanOptions {
  now?: Date;
  onProgress?: Progress;
  /** The names of the encryption keys that the nodes may lose. */
  retireKeys?: string[];
  /** Names whose earlier certificates may get what cluster.yaml now grants. */
  returningUsers?: string[];
  /** Settles once the service-account pair is in the draft; its RSA key is made meanwhile. */
  serviceAccountKey?: Promise<void>;
  /** An existing pair for a credential, from a tree that is being adopted. */
  offer?: (wanted: WantedCredential) => ExistingCredential | undefined;
}

/** Drafts whatever makes the folder match its cluster.yaml. Writes nothing. */
export async function planApply(
  cluster: Cluster,
  options: ApplyPlanOptions = {},
): Promise<ApplyPlan> {
  const { draft, config } = cluster;
  const { now = new Date(), onProgress } = options;
  if (
    config.externalCA &&
    ISSUERS.some((issuer) => !draft.read(authorityFiles(issuer).certificate)) &&
    !cluster.applied.name
  ) {
    return planFirstRequests(cluster, options);
  }
  const authorities = readAuthorities(draft);
  if (!config.externalCA) await checkAuthorityKeys(draft, authorities);
  const tokens = staticTokens(cluster);

  await refuseRevivingCertificates(cluster, now, options.returningUsers ?? []);
  const departures = revokeRemovedEtcdAccess(cluster, authorities);
  const { credentials, planner } = await planCredentials(cluster, authorities, { ...options, now });
  const stillInUse = planner.onRevokedKeys.map((leaf) => describeForRecord(leaf, authorities));
  revokeKeys(draft, authorities, stillInUse);
  await planner.issue(onProgress);
  if (!config.externalCA)
    for (const issuer of ISSUERS) await draftRevocationList(cluster, issuer, now);
  draftKeptRevocations(draft, now);

  await draftTokenFiles(cluster, authorities.cluster, now);

  await options.serviceAccountKey;
  await checkServiceAccountPair(draft);
  const paths = new Set(
    credentials.flatMap(({ destinations }) => destinations.flatMap(destinationFiles)),
  );
  const waiting = config.externalCA
    ? credentials.flatMap((wanted) => Object.values(pendingFiles(wanted)))
    : [];
  for (const path of waiting) if (draft.read(path)) paths.add(path);
  for (const path of draftFiles(cluster, wantedFiles(cluster, authorities, tokens)))
    paths.add(path);
  restoreGitignore(draft);
  refuseDroppedEncryptionKeys(cluster, options.retireKeys);
  const { checked } = planner;
  const inUse = new Set(Object.values(checked).map(([, sha256]) => sha256));
  const removals = planRemovals(cluster, paths, inUse);
  const files = draft.changes().sort(byPath);
  const [issued, requests] = [planner.issued.sort(byPath), planner.requests.sort()];
  const { flags, rollout } = draftRollout(cluster, issued, requests, departures.actions);
  const shutOut = new Set(
    departures.revoked
      .filter(({ issuers }) => !config.externalCA && issuers.join() === 'etcd')
      .map(({ sha256 }) => sha256),
  );

  const terms: AppliedState['terms'] = {
    ...Object.fromEntries(
      credentials.map((wanted) => [wanted.settingsId, [wanted.keyAlgorithm, wanted.lifetime]]),
    ),
    CAs: [config.keyAlgorithm, config.caExpiry],
    'service accounts': [config.serviceAccount.keyAlgorithm, 0],
  };
  draftAppliedState(cluster, {
    name: cluster.name,
    files: [...paths],
    terms,
    flags,
    tokens: shortDigest([tokens.content]),
    checked,
  });
  return {
    ...filesOnlyPlan(cluster),
    files,
    requests,
    issued,
    retired: [...planner.retire(inUse), ...removals.retired]
      .filter(({ sha256 }) => !shutOut.has(sha256))
      .sort(byPath),
    rollout,
    notes: [
      ...departures.notes,
      ...planner.awaitingNewKey.map(
        ({ settingsId }) =>
          `${settingsId} has no certificate, as their key was revoked: put a new publicKey in cluster.yaml, and run ${suggest('apply')}`,
      ),
      ...tokens.notes,
      ...removals.notes,
      ...encryptionNotes(cluster),
      ...followUpNotes(
        cluster,
        terms,
        Object.values(checked).map(([notAfter]) => notAfter),
        now,
      ),
    ],
  };
}

/** The draft's files, with nothing to do on any node. `requests` wait for an outside CA. */
export function filesOnlyPlan(cluster: Cluster, requests: string[] = []): ApplyPlan {
  const { draft, name, config } = cluster;
  return {
    dir: draft.dir,
    name,
    endpoint: config.endpoint,
    files: draft.changes().sort(byPath),
    issued: [],
    retired: [],
    requests,
    rollout: requestsRollout(cluster, requests),
    notes: [],
  };
}

/** No node's files can be complete until the outside CAs' own certificates are known. */
async function planFirstRequests(cluster: Cluster, options: ApplyPlanOptions): Promise<ApplyPlan> {
  const credentials = wantedCredentials(cluster).filter(({ publicKey }) => !publicKey);
  await mapConcurrently(credentials, LOCAL_CONCURRENCY, (wanted) =>
    draftLeafRequest(cluster, wanted),
  );
  await options.serviceAccountKey;
  const unsigned = credentials
    .map(pendingFiles)
    .filter(({ certificate }) => !cluster.draft.read(certificate));
  return filesOnlyPlan(cluster, unsigned.map(({ request }) => request).sort());
}

const byPath = (a: { path: string }, b: { path: string }): number => (a.path < b.path ? -1 : 1);

function draftAppliedState({ draft, applied }: Cluster, next: AppliedState): void {
  // `checked` only saves time, so it is no reason to write when all else is as it was.
  const withoutCache = ({ name, files, terms, flags, tokens }: AppliedState): string =>
    JSON.stringify([name, files, terms, flags, tokens]);
  if (draft.changes().length === 0 && withoutCache(next) === withoutCache(applied)) return;
  draft.write(APPLIED_FILE, `${JSON.stringify(next)}\n`, 'bookkeeping');
}

/** Notes on what the user might expect `apply` to do, but another command does. */
function followUpNotes(
  { config, applied }: Cluster,
  terms: AppliedState['terms'],
  expiryTimes: number[],
  now: Date,
): string[] {
  const changed = (id: string): boolean =>
    String(applied.terms[id] ?? terms[id]) !== String(terms[id]);
  const expired = expiryTimes.filter((notAfter) => notAfter <= now.getTime()).length;
  return [
    expired > 0 &&
      `${count(expired, 'certificate has', 'certificates have')} expired: run ${suggest('renew')}`,
    changed('CAs') &&
      `the CAs keep their keys and dates until you run ${suggest('rotate ca start')}`,
    changed('service accounts') &&
      `the service-account key stays until you run ${suggest('rotate sa start')}`,
    (config.externalCA || config.nodeCAKeys === 'none') &&
      config.nodes.some(({ join }) => join === 'token') &&
      'no control plane holds the CA key, so a node with join: token needs a signer of your own',
    nodesWithRole(config, 'etcd').length === 0 &&
      'no node has the role etcd, so etcd has no certificates',
  ].filter((note) => note !== false);
}
