import { join, relative } from 'node:path';
import { unlistedHolderFinder } from '../cluster/unlisted.ts';
import type { CertificateCopy } from '../inventory/model.ts';
import { type DoctorContext, findClusterFolder } from './context.ts';

/**
 * With `.pki` lost or restored, a removed node or user can leave files behind. `apply` does not
 * delete them and `renew` does not sign them, so neither command is their fix.
 */
export function leftoverFix(
  context: DoctorContext,
  { file, certificate }: CertificateCopy,
): string | undefined {
  const folder = findClusterFolder(context, file);
  const state = context.record.get(certificate.sha256)?.state;
  if (!folder?.config || certificate.isCA || state === 'current' || state === 'superseded')
    return undefined;
  const holder = unlistedHolderFinder(folder.config)(relative(folder.dir, file.names[0]!));
  if (holder === undefined || folder.changes.has(file.names[0]!)) return undefined;
  return `move ${join(folder.path, holder)} out of the cluster folder, or list its holder in cluster.yaml again`;
}
