import { join, resolve } from 'node:path';
import { PUBLIC_MODE, SERVICE_ACCOUNT_PUBLIC_KEYS } from '../../cluster/layout.ts';
import { type OutputOptions, writeOutput } from '../../store/output.ts';
import {
  DISCOVERY_PATH,
  type DiscoveryDocument,
  discoveryDocument,
  isDiscoverable,
  type Jwks,
  JWKS_PATH,
  buildJwks,
} from '../../tokens/discovery.ts';
import type { Passphrase } from '../../x509/key-files.ts';
import { readKeyFiles, serviceAccountSettings } from '../../lifecycle/tokens/settings.ts';

export interface ExportJwksOptions extends OutputOptions {
  /** The cluster folder. It is not read if `keys` are given and this is not. */
  dir?: string;
  /** The paths that `--service-account-key-file` names. By default, the cluster folder's. */
  keys?: string[];
  passphrase?: Passphrase;
  /** By default, the cluster folder's, else kubeadm's. */
  issuer?: string;
  /** By default, `openid/v1/jwks` under the issuer. */
  jwksUri?: string;
  /** Throws if the issuer cannot have a discovery document. */
  discovery?: boolean;
  /** A folder in which to write both documents, to be served at the issuer's URL. */
  out?: string;
}

export interface JwksExport {
  jwks: Jwks;
  /** Absent if the issuer is not an https URL. */
  discovery: DiscoveryDocument | undefined;
  files: string[];
  dryRun: boolean;
}

/** The service-account JWKS and discovery document, as the API server serves them. */
export async function exportJwks(options: ExportJwksOptions = {}): Promise<JwksExport> {
  const { out, dryRun = false } = options;
  const { keys, issuer } = serviceAccountSettings(options, SERVICE_ACCOUNT_PUBLIC_KEYS);
  const jwks = buildJwks(
    (await readKeyFiles(keys, options.passphrase)).map((key) => key.publicKey),
  );
  const needsDiscovery = options.discovery || out !== undefined || isDiscoverable(issuer);
  const discovery = needsDiscovery ? discoveryDocument(jwks, issuer, options.jwksUri) : undefined;
  if (out === undefined) return { jwks, discovery, files: [], dryRun };

  const documents = Object.entries({ [DISCOVERY_PATH]: discovery, [JWKS_PATH]: jwks });
  const files = documents.map(([name, document]) => ({
    path: resolve(out, name),
    content: JSON.stringify(document),
    mode: PUBLIC_MODE,
  }));
  await writeOutput(files, options);
  return { jwks, discovery, files: documents.map(([name]) => join(out, name)), dryRun };
}
