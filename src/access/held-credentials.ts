import { dirname, join, relative } from 'node:path';
import { shownAccount } from '../tokens/token-file.ts';
import { readInventory } from '../inventory/inventory.ts';
import type { Inventory } from '../inventory/model.ts';
import { readRecord, type RecordState } from '../store/record.ts';
import { option } from '../support/wording.ts';
import { allowsUsage } from '../x509/certificate.ts';
import { type Authenticators, readAuthenticators } from './api-server.ts';
import { authenticate } from './authenticate.ts';
import type { Credential } from './credential.ts';
import type { UserInfo } from './model.ts';
import { workingCertificates } from '../lifecycle/users/working-certificates.ts';
import type { ApiServerSetup } from './api-server-setup.ts';
import { withAuthenticatedGroup } from './subjects.ts';
import type { AuthenticationMethod } from './verdict.ts';

/** A credential that the API server accepts today. */
export interface HeldCredential extends Pick<UserInfo, 'username' | 'groups'> {
  method: AuthenticationMethod;
  /** The file that holds it, or to which it was first written. */
  path?: string;
  serial?: string;
  /** In ISO 8601; absent if it never expires. */
  expires?: string;
  /** The API server accepts a certificate in every state: it reads no CRL. */
  state: RecordState;
}

/** Lists the credentials in the cluster's files, and those that are only in its issuance record. */
export async function listAcceptedCredentials(
  setup: ApiServerSetup,
  warnings: string[],
): Promise<HeldCredential[] | undefined> {
  const { server: found, flags, now } = setup;
  if (!found) return undefined;
  const server = await readAuthenticators(flags, { forTokens: true });
  const inventory = await readInventory([found.dir], { rootfs: setup.rootfs });
  for (const { message } of inventory.problems) warnings.push(message);
  if (!server.clientCAs)
    warnings.push(
      `every CA is taken to be trusted: name the right one with ${option('clientCaFile')}`,
    );

  const secrets = setup.bootstrapSecrets();
  const context = { server, now, bootstrapSecrets: () => secrets };
  const ifAccepted = (
    credential: Credential,
    details: Partial<HeldCredential>,
  ): HeldCredential[] => {
    const verdict = authenticate(credential, context);
    if (verdict.status !== 'accepted' || verdict.method === 'anonymous') return [];
    const { username, groups } = verdict.identity;
    return [{ username, groups, method: verdict.method, state: 'current', ...details }];
  };

  const onDisk = inventory.certificates.flatMap(({ certificate, copies: [copy] }) => {
    if (certificate.isCA) return [];
    const sent = copy!.container.certificates
      .map((each) => each.certificate)
      .filter(({ isCA }) => isCA);
    const { serial, notAfter } = certificate;
    return ifAccepted(
      { certificates: [certificate, ...sent] },
      { path: copy!.file.path, serial, expires: notAfter.toISOString() },
    );
  });
  const bootstrapTokens = secrets.flatMap(({ id, secret, expires }) =>
    ifAccepted({ token: `${id}.${secret}` }, { expires: expires?.toISOString() }),
  );
  return [
    ...onDisk,
    ...certificatesOnlyInRecord(inventory, found.dir, server, now),
    ...staticTokens(server),
    ...bootstrapTokens,
  ];
}

function staticTokens({ tokenFile }: Authenticators): HeldCredential[] {
  const rows = new Map(tokenFile?.rows.map((row) => [row.token, row]));
  return [...rows.values()].map((row) => {
    const { user, groups } = shownAccount(row);
    return {
      ...withAuthenticatedGroup({ username: user, groups }),
      method: 'static-token',
      path: `${tokenFile!.file}:${row.line}`,
      state: 'current',
    };
  });
}

/** Certificates that were issued elsewhere, replaced or removed. A copy of one still works. */
function certificatesOnlyInRecord(
  inventory: Inventory,
  dir: string,
  { clientCAs }: Authenticators,
  now: Date,
): HeldCredential[] {
  const onDisk = new Set(inventory.certificates.map(({ certificate }) => certificate.sha256));
  return inventory.stateDirs.flatMap((stateDir) => {
    const root = join(dir, relative(dir, dirname(stateDir)));
    const working = workingCertificates(readRecord(stateDir), clientCAs?.certificates ?? [], now);
    return working.flatMap((certificate): HeldCredential | [] => {
      const { sha256, user, groups, isCA, serial, notAfter, path, state } = certificate;
      const isClient = !isCA && allowsUsage(certificate, 'client auth');
      if (!user || !isClient || onDisk.has(sha256)) return [];
      return {
        ...withAuthenticatedGroup({ username: user, groups }),
        method: 'certificate',
        path: path && join(root, path),
        serial,
        expires: new Date(notAfter).toISOString(),
        state,
      };
    });
  });
}
