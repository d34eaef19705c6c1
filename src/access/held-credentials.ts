import { dirname, join, relative } from 'node:path';
import { readInventory } from '../inventory/inventory.ts';
import type { Inventory } from '../inventory/model.ts';
import type { RecordState } from '../store/record.ts';
import { option } from '../support/wording.ts';
import { allowsUsage } from '../x509/certificate.ts';
import { type Authenticators, readAuthenticators } from './api-server.ts';
import { authenticate } from './authenticate.ts';
import type { Credential } from './credential.ts';
import type { Identity } from './model.ts';
import { workingCertificates } from './recorded.ts';
import type { Setting } from './setting.ts';
import { withAuthenticatedGroup } from './subjects.ts';
import type { AuthenticationMethod } from './verdict.ts';

/** A credential that the API server accepts today. */
export interface HeldCredential extends Pick<Identity, 'username' | 'groups'> {
  method: AuthenticationMethod;
  /** Where it is, or was first written. */
  path?: string;
  serial?: string;
  /** In ISO 8601; absent if it never expires. */
  expires?: string;
  /** The API server accepts a certificate in every state: it reads no CRL. */
  state: RecordState;
}

/** Those in the cluster's files, and those that only its issuance record still knows of. */
export async function heldCredentials(
  setting: Setting,
  warnings: string[],
): Promise<HeldCredential[] | undefined> {
  const { found, flags, now } = setting;
  if (!found) return undefined;
  const server = await readAuthenticators(flags, { forTokens: true });
  const inventory = await readInventory([found.dir], { rootfs: setting.rootfs });
  for (const { message } of inventory.problems) warnings.push(message);
  if (!server.clientCAs)
    warnings.push(
      `every CA is taken to be trusted: name the right one with ${option('clientCaFile')}`,
    );

  const secrets = setting.bootstrapSecrets();
  const circumstances = { server, now, bootstrapSecrets: () => secrets };
  const held = (credential: Credential, facts: Partial<HeldCredential>): HeldCredential[] => {
    const verdict = authenticate(credential, circumstances);
    if (verdict.status !== 'accepted' || verdict.method === 'anonymous') return [];
    const { username, groups } = verdict.identity;
    return [{ username, groups, method: verdict.method, state: 'current', ...facts }];
  };

  const onDisk = inventory.certificates.flatMap(({ certificate, copies: [copy] }) => {
    if (certificate.isCA) return [];
    const sent = copy!.holder.certificates
      .map((each) => each.certificate)
      .filter(({ isCA }) => isCA);
    const { serial, notAfter } = certificate;
    return held(
      { certificates: [certificate, ...sent] },
      { path: copy!.file.path, serial, expires: notAfter.toISOString() },
    );
  });
  const bootstrapTokens = secrets.flatMap(({ id, secret, expires }) =>
    held({ token: `${id}.${secret}` }, { expires: expires?.toISOString() }),
  );
  return [
    ...onDisk,
    ...recordedOnly(inventory, found.dir, server, now),
    ...staticTokens(server),
    ...bootstrapTokens,
  ];
}

function staticTokens({ tokenFile }: Authenticators): HeldCredential[] {
  const rows = new Map(tokenFile?.rows.map((row) => [row.token, row]));
  return [...rows.values()].map(({ user, groups, line }) => ({
    ...withAuthenticatedGroup({ username: user, groups }),
    method: 'static-token',
    path: `${tokenFile!.file}:${line}`,
    state: 'current',
  }));
}

/** Certificates that were issued elsewhere, replaced or removed: whoever kept a copy can use it. */
function recordedOnly(
  inventory: Inventory,
  dir: string,
  { clientCAs }: Authenticators,
  now: Date,
): HeldCredential[] {
  const onDisk = new Set(inventory.certificates.map(({ certificate }) => certificate.sha256));
  return inventory.stateDirs.flatMap((stateDir) => {
    const root = join(dir, relative(dir, dirname(stateDir)));
    const working = workingCertificates(stateDir, clientCAs?.certificates ?? [], now);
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
