import { groupBy, unique } from '../../support/collections.ts';
import { PkiError, unlessDamaged } from '../../support/errors.ts';
import { shellQuote } from '../../support/text.ts';
import { option } from '../../support/wording.ts';
import type { Cluster } from '../cluster.ts';
import {
  ENCRYPTION_FILE,
  type EncryptionFile,
  encryptionCopyPaths,
  parseEncryptionFile,
} from './encryption.ts';

interface EncryptionKey {
  name: string;
  /** Stored data names its provider and key, so under another name a secret reads nothing. */
  id: string;
}

/** The keys for a resource. The first one encrypts; `undefined` stands for `identity`. */
function keysForResource(file: EncryptionFile, resource: string): (EncryptionKey | undefined)[] {
  const group = resource.split('.').slice(1).join('.');
  const names = [resource, `*.${group}`, '*.*'];
  return file.resources
    .filter(({ resources }) => resources.some((name) => names.includes(name)))
    .flatMap(({ providers }) => providers.flatMap((provider) => Object.entries(provider)))
    .flatMap(([provider, settings]) => {
      if (provider === 'identity') return [undefined];
      // A KMS provider has a name, and keeps its keys elsewhere.
      const keys = settings?.keys ?? [{ name: settings?.name, secret: '' }];
      return keys.map(({ name = '', secret }) => ({
        name,
        id: JSON.stringify([provider, name, Buffer.from(secret, 'base64').toString('hex')]),
      }));
    });
}

/**
 * Refuses to take an encryption key from a node, since etcd may hold data that only it can read.
 * Only the operator knows that all was rewritten, and says so by naming the key in `retired`.
 */
export function refuseDroppedEncryptionKeys(cluster: Cluster, retired: string[] = []): void {
  const { draft } = cluster;
  const place = draft.displayPath(ENCRYPTION_FILE);
  const bytes = draft.read(ENCRYPTION_FILE);
  // Without the file, `draftEncryption` has required `encryption: false`, which says the same.
  if (!bytes) return;
  const wanted = parseEncryptionFile(bytes, place);
  const copies = encryptionCopyPaths(cluster).filter((path) => draft.original(path));
  for (const [path] of groupBy(copies, (copy) => draft.original(copy)!.toString()).values()) {
    const copyPlace = draft.displayPath(path!);
    const held = unlessDamaged(() => parseEncryptionFile(draft.original(path!)!, copyPlace));
    if (!held) continue;
    for (const resource of unique(held.resources.flatMap(({ resources }) => resources))) {
      const kept = new Set(keysForResource(wanted, resource).map((key) => key?.id));
      for (const [index, key] of keysForResource(held, resource).entries()) {
        if (!key || kept.has(key.id) || (index > 0 && retired.includes(key.name))) continue;
        throw new PkiError(
          'KEY_MISSING',
          `${place}: lacks the key "${key.name}" for ${resource}, which ${copyPlace} has; what it encrypted could not be read`,
          {
            hint:
              index === 0
                ? `copy the key back from there. To replace it, keep it after the new one until all ${resource} are rewritten. If the node's copy is the wrong one, delete that`
                : `copy the key back from there; or, if all ${resource} were rewritten since it last encrypted, run apply with ${option('retireKeys', shellQuote(key.name))}`,
          },
        );
      }
    }
  }
}
