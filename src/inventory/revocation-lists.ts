import { groupBy } from '../support/collections.ts';
import { unlessDamaged } from '../support/errors.ts';
import type { Crl } from '../x509/crl.ts';
import type { Copy, Inventory } from './model.ts';

/** One distinct revocation list, and the places that hold it. */
export interface FoundRevocationList {
  list: Crl;
  serials: Set<string>;
  copies: Copy[];
}

/** The lists that can be decoded. The decoder is heavy, so it is loaded only if there is one. */
export async function readRevocationLists({ files }: Inventory): Promise<FoundRevocationList[]> {
  const blocks = files
    .flatMap(({ containers }) => containers)
    .flatMap((container) =>
      container.blocks.flatMap((block) =>
        block.kind === 'crl' ? { ...block, container, file: container.file } : [],
      ),
    );
  if (blocks.length === 0) return [];
  const { parseCrl } = await import('../x509/crl.ts');
  return [...groupBy(blocks, ({ der }) => der.toString('latin1')).values()].flatMap((copies) => {
    const list = unlessDamaged(() => parseCrl(copies[0]!.der));
    return list ? { list, serials: new Set(list.revoked.map(({ serial }) => serial)), copies } : [];
  });
}
