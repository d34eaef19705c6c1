import { existsSync } from 'node:fs';
import { dirname, join, relative, resolve } from 'node:path';
import { CLUSTER_FILE, clusterDir } from '../cluster/directory.ts';
import type { Inventory, RunningComponent } from '../inventory/model.ts';
import { enclosingClusterFolder } from '../inventory/scan/path-resolver.ts';
import { unique } from '../support/collections.ts';
import { PkiError } from '../support/errors.ts';
import { option } from '../support/wording.ts';
import type { ServerFlags } from './api-server.ts';

export interface ServerLocation {
  /**
   * A cluster folder, or another tree such as /etc/kubernetes. Default: `$PKI_DIR`, else the one
   * that the credential lies in, else the cluster folder here, if there is one.
   */
  dir?: string;
  /** The mount point of the file system of the node that contains `dir`. */
  rootfs?: string;
}

const ACCESS_FLAG = /auth|client-ca|audiences|^(oidc|service-account)-/;

export interface FoundServer extends ServerFlags {
  dir: string;
  isClusterFolder: boolean;
  /** The settings that bear on access and could not be read. */
  unknownSettings?: string[];
}

/**
 * Finds the API server flags that a folder describes. `credentialFile` helps to find the folder.
 */
export async function findServer(
  location: ServerLocation,
  credentialFile?: string,
): Promise<FoundServer | undefined> {
  const { rootfs } = location;
  const givenDir = location.dir ?? rootfs ?? (process.env.PKI_DIR || undefined);
  const dir =
    givenDir ??
    (credentialFile && findEnclosingCluster(credentialFile)) ??
    [clusterDir()].find(holdsClusterFile);
  if (dir === undefined) return undefined;
  if (holdsClusterFile(dir)) return readClusterFolderServer(dir);

  const { readInventory } = await import('../inventory/inventory.ts');
  const inventory = await readInventory([dir], { rootfs });
  const servers = inventory.nodes
    .flatMap((node) => node.components)
    .filter(({ name }) => name === 'kube-apiserver');
  const server = servers.find(({ runBy }) => runBy !== 'assumed') ?? servers[0];
  const unknownFlags = [...(server?.unknownFlags ?? [])].filter((flag) => ACCESS_FLAG.test(flag));
  const unknownSettings = [...(server?.unread ?? []), ...unknownFlags.map((flag) => `--${flag}`)];
  return {
    dir,
    isClusterFolder: false,
    unknownSettings,
    isComplete: server !== undefined && server.runBy !== 'assumed' && unknownSettings.length === 0,
    get: server ? (name) => localFlagValues(server, name) : inferFlags(inventory, dir),
  };
}

const holdsClusterFile = (dir: string): boolean => existsSync(join(dir, CLUSTER_FILE));

function findEnclosingCluster(file: string): string | undefined {
  const folder = dirname(resolve(file));
  const isNode = (dir: string): boolean => existsSync(join(dir, 'manifests/kube-apiserver.yaml'));
  const candidates = [folder, dirname(folder)];
  const found = candidates.map(enclosingClusterFolder).find(Boolean) ?? candidates.find(isNode);
  const relativePath = found && (relative('', found) || '.');
  return relativePath?.startsWith('..') ? found : relativePath;
}

async function readClusterFolderServer(dir: string): Promise<FoundServer> {
  const { apiServerFlags } = await import('./cluster-flags.ts');
  return { dir, isClusterFolder: true, isComplete: true, get: apiServerFlags(dir) };
}

function localFlagValues(server: RunningComponent, name: string): string[] {
  const uses = server.uses.filter((use) => use.flag === name && !use.entry);
  if (uses.length === 0) return server.flags.get(name) ?? [];
  return uses.map(({ file, path, written }) => {
    const localPath = file?.realPath ?? path;
    if (localPath) return localPath;
    throw new PkiError(
      'FILE_NOT_FOUND',
      `--${name} of the API server names ${written}, which was not copied`,
      {
        hint: `give the whole node with ${option('rootfs')}`,
      },
    );
  });
}

/**
 * With no manifest or unit, assumes that the API server uses the only CA and the only token file.
 */
function inferFlags({ certificates, files }: Inventory, dir: string): ServerFlags['get'] {
  if (certificates.length === 0) {
    throw new PkiError(
      'NOT_A_CLUSTER',
      `${dir}: holds neither a ${CLUSTER_FILE} nor a certificate`,
    );
  }
  const authorities = certificates.filter(({ certificate }) => certificate.isCA);
  const wholeFiles = authorities
    .flatMap(({ copies }) => copies)
    .filter(({ container }) => !container.embedded);
  const caFile = wholeFiles.find(({ container }) => container.certificates.length === 1)?.file.path;
  const tokenFiles = unique(
    files.filter(({ kind }) => kind === 'token-file').map(({ path }) => path),
  );
  const flags = new Map([
    ['client-ca-file', caFile && authorities.length === 1 ? [caFile] : []],
    ['token-auth-file', tokenFiles.length === 1 ? tokenFiles : []],
  ]);
  return (name) => flags.get(name) ?? [];
}
