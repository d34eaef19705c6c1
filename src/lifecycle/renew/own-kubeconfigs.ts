import { existsSync } from 'node:fs';
import { readInventory } from '../../inventory/inventory.ts';
import { kubeconfigPaths } from '../../kubeconfig/load.ts';
import type { RenewedCertificate } from '../reissue/reissue.ts';

/** Those of kubectl's own kubeconfigs that still hold a certificate that `renewed` has replaced. */
export async function staleKubeconfigs(renewed: RenewedCertificate[]): Promise<string[]> {
  const replaced = new Set(renewed.map(({ replaces }) => replaces.sha256));
  const stale: string[] = [];
  for (const path of kubeconfigPaths({}).filter(existsSync)) {
    const { certificates } = await readInventory([path], { nearby: false });
    if (certificates.some(({ certificate }) => replaced.has(certificate.sha256))) stale.push(path);
  }
  return stale;
}
