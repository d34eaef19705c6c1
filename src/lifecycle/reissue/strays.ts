import { join, resolve } from 'node:path';
import { destinationFiles, wantedCredentials } from '../../cluster/wanted/credentials.ts';
import type { FoundCertificate, InventoryFile } from '../../inventory/model.ts';
import { isWithin } from '../../inventory/scan/path-resolver.ts';
import { pkiCommand } from '../../support/command-line.ts';
import { PkiError } from '../../support/errors.ts';
import { memoized } from '../../support/memoized.ts';
import { currentLocation } from '../../support/wording.ts';
import { sameSubject } from '../apply/differences.ts';
import { openTreeCluster } from './recorded-facts.ts';
import { isCA, type Tree } from './tree.ts';

const wantedSubjects = memoized(
  (tree: Tree) =>
    new Map(
      wantedCredentials(openTreeCluster(tree)!).flatMap(({ destinations, identity }) =>
        destinations
          .flatMap(destinationFiles)
          .map((path) => [join(tree.clusterDir!, path), identity.subject] as const),
      ),
    ),
);

/**
 * Whether a certificate only happens to lie in a cluster folder, as evidence or in an old backup
 * does: neither cluster.yaml nor the record knows it, and the user did not name it.
 */
function isStray(tree: Tree, found: FoundCertificate): boolean {
  const { clusterDir, record, refreshOnlyFiles } = tree;
  const { certificate, copies } = found;
  if (clusterDir === undefined || record.has(certificate.sha256)) return false;

  const isNamed = (file: InventoryFile): boolean =>
    file.named ||
    refreshOnlyFiles.has(file) ||
    (file.foundBy === 'given' && !file.names.some((name) => isWithin(name, clusterDir)));
  const isNamedOrUsedByNamed = (file: InventoryFile): boolean =>
    isNamed(file) ||
    file.uses.some(({ entry, component }) => {
      const user = entry?.file ?? component?.source;
      return user !== undefined && isNamed(user);
    });
  const isWanted = (path: string): boolean => {
    if (isCA(found)) return isWithin(path, resolve(clusterDir, 'ca'));
    const subject = wantedSubjects(tree).get(path);
    return subject !== undefined && sameSubject(certificate.subject.attributes, subject);
  };
  return !copies.some(({ file }) => isNamedOrUsedByNamed(file) || file.names.some(isWanted));
}

/** Throws for a stray: a new signature could give access back to whoever has its key. */
export function refuseStray(tree: Tree, found: FoundCertificate): void {
  if (!isStray(tree, found)) return;
  const paths = [tree.displayPath(tree.clusterDir!), found.copies[0]!.file.path];
  const flags = isCA(found) ? ['--include-ca'] : [];
  throw new PkiError('ISSUANCE_REFUSED', 'neither cluster.yaml nor the record knows it', {
    hint: `move it out of the folder; or, if its holder should have access, name it: ${pkiCommand({ ...currentLocation(), paths }, 'renew', ...flags)}`,
  });
}
