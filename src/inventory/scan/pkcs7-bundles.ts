import { getOrAdd } from '../../support/collections.ts';
import { PkiError } from '../../support/errors.ts';
import type { Certificate } from '../../x509/certificate.ts';
import { inScope, type Inventory, containerLabel } from '../model.ts';

/**
 * Adds the certificates inside PKCS#7 bundles. They are left out by default: no component reads
 * such a file, and it cannot be renewed in place.
 */
export async function addPkcs7Certificates(inventory: Inventory): Promise<void> {
  const bundles = inventory.files
    .filter(inScope)
    .flatMap(({ containers }) => containers)
    .flatMap((container) =>
      container.blocks
        .filter(({ kind }) => kind === 'pkcs7')
        .map((block) => ({ container, block })),
    );
  if (bundles.length === 0) return;
  const { readPkcs7 } = await import('../../x509/pkcs7.ts');
  const known = new Map(inventory.certificates.map((found) => [found.certificate.sha256, found]));
  for (const { container, block } of bundles) {
    const { file } = container;
    const { start, end, line } = block;
    const add = (certificate: Certificate): void => {
      const found = getOrAdd(known, certificate.sha256, () => ({ certificate, copies: [] }));
      if (found.copies.length === 0) inventory.certificates.push(found);
      found.copies.push({
        container,
        file,
        start,
        end,
        line,
        certificate: found.certificate,
        found,
      });
    };
    try {
      readPkcs7(block.der).certificates.forEach(add);
    } catch (error) {
      if (!(error instanceof PkiError)) throw error;
      const message = `${containerLabel(container)}: ${error.message}`;
      inventory.problems.push({ kind: 'damaged', path: file.path, message });
    }
  }
}
