import { readDraftCertificates } from '../../cluster/authorities.ts';
import type { Cluster } from '../../cluster/cluster.ts';
import { authorityFiles, BUILT_IN_USERS, userFile } from '../../cluster/layout.ts';
import { groupBy } from '../../support/collections.ts';
import { formatDate } from '../../support/duration.ts';
import { PkiError } from '../../support/errors.ts';
import { suggest } from '../../support/wording.ts';
import { allowsUsage } from '../../x509/certificate.ts';
import { gainsRights } from './new-rights.ts';
import { type WorkingCertificate, workingCertificates } from './working-certificates.ts';

// Kubernetes knows a user only by name. Whatever a name is given, each of its certificates gets.

/** The certificates with which someone can still sign in, by user name. */
function certificatesByUser(
  { draft }: Cluster,
  now: Date,
): Map<string | undefined, WorkingCertificate[]> {
  const trusted = readDraftCertificates(draft, authorityFiles('cluster').certificate);
  const clients = workingCertificates(draft.record(), trusted, now).filter(
    (certificate) => !certificate.isCA && allowsUsage(certificate, 'client auth'),
  );
  return groupBy(clients, ({ user }) => user);
}

/** Refuses a name for a new user. `howToConfirm` says how to tell that it is the same person. */
export function refuseNameInUse(
  cluster: Cluster,
  name: string,
  now: Date,
  howToConfirm: string,
): void {
  const earlier = certificatesByUser(cluster, now).get(name);
  if (earlier) throw earlierCertificateError(name, earlier, howToConfirm);
}

/**
 * Refuses a cluster.yaml that brings back a name whose certificate still works, or gives more to a
 * name whose certificate was removed or revoked. The names in `confirmed` are let through.
 */
export async function refuseRevivingCertificates(
  cluster: Cluster,
  now: Date,
  confirmed: readonly string[],
): Promise<void> {
  const users = new Set(cluster.config.users.map(({ name }) => name));
  const appliedFiles = new Set(cluster.applied.files);
  const hasBeenUser = (name: string, certificates: WorkingCertificate[]): boolean =>
    cluster.applied.name
      ? appliedFiles.has(userFile(name))
      : certificates.some(({ path, state }) => path === userFile(name) && state !== 'removed');
  const isGivenMore = gainsRights(cluster);
  for (const [name, certificates] of certificatesByUser(cluster, now)) {
    if (name === undefined || confirmed.includes(name)) continue;
    const isNewUser = users.has(name) && !hasBeenUser(name, certificates);
    const atStake = isNewUser ? certificates : disowned(name, certificates, users);
    if (atStake.length === 0 || !(isNewUser || (await isGivenMore(name)))) continue;
    const command = suggest('apply', `--same-person=${name}`);
    throw earlierCertificateError(name, atStake, `run: ${command}`);
  }
}

/** Those of a name's certificates that are no longer meant to give access. */
function disowned(
  name: string,
  certificates: WorkingCertificate[],
  users: Set<string>,
): WorkingCertificate[] {
  const hasLeft =
    !users.has(name) &&
    (certificates.every(({ state }) => state !== 'current') ||
      (!BUILT_IN_USERS.includes(name) && certificates.some(({ path }) => path === userFile(name))));
  return certificates.filter(({ state }) => hasLeft || state === 'revoked');
}

function earlierCertificateError(
  name: string,
  certificates: WorkingCertificate[],
  howToConfirm: string,
): PkiError {
  const until = certificates
    .map(({ notAfter }) => notAfter)
    .sort()
    .at(-1)!;
  return new PkiError(
    'ALREADY_EXISTS',
    `an earlier certificate for "${name}" works until ${formatDate(until)}, and would get whatever this name is granted`,
    {
      hint: `choose another name, or end that certificate with ${suggest('rotate ca start')}; if the same person holds it, ${howToConfirm}`,
    },
  );
}
