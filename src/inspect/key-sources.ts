import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { clusterDir } from '../cluster/directory.ts';
import type { NamedKey } from './describe-tokens.ts';
import { readInventory } from '../inventory/inventory.ts';
import type { Inventory } from '../inventory/model.ts';
import { readBytes } from '../support/files.ts';
import type { Passphrase } from '../x509/key-files.ts';

/** The keys at hand: those given, those among the inputs, then those near them or in the cluster folder. */
export async function keySources(
  inventory: Inventory,
  {
    keys = [],
    rootfs,
    passphrase,
  }: { keys?: readonly string[]; rootfs?: string; passphrase?: Passphrase },
): Promise<(() => Promise<NamedKey[]>)[]> {
  const given: NamedKey[] = [];
  for (const path of keys) {
    const { readVerificationKeys } = await import('../tokens/signing-keys.ts');
    given.push(...(await readVerificationKeys(readBytes(path), path, passphrase)));
  }
  const keysIn = async (found: Inventory): Promise<NamedKey[]> =>
    (await import('./describe-tokens.ts')).candidateKeys(found);
  let nearby: Promise<NamedKey[]> | undefined;
  const lookNearby = async (): Promise<NamedKey[]> => {
    const files = inventory.files
      .filter((file) => file.named && file.mode !== 0)
      .map(({ path }) => path);
    const paths = [...files, join(clusterDir(), 'ca')].filter((path) => existsSync(path));
    return keysIn(await readInventory(paths, { rootfs, keepGoing: true }));
  };
  return [async () => given, () => keysIn(inventory), () => (nearby ??= lookNearby())];
}
