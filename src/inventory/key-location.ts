import type { KeyFile } from '../signers/keyring.ts';
import type { KeyLocation } from '../signers/load.ts';
import { type FoundCertificate, type Inventory, type KeyCopy, containerLabel } from './model.ts';
import { certificatesFor, findPrivateKey } from './pairing.ts';

export function asKeyFile({ key, container }: KeyCopy): KeyFile {
  return { content: key.source, place: containerLabel(container) };
}

/** Where the key of a certificate, or of another on the same key, is. Nothing if it is absent. */
export function locateKey(
  inventory: Inventory,
  { certificate }: FoundCertificate,
): KeyLocation | undefined {
  for (const found of certificatesFor(inventory, certificate.publicKey)) {
    const key = findPrivateKey(inventory, found);
    if (key.state === 'unreadable')
      return { state: 'unreadable', reason: key.reason, hint: key.file.errors[0]?.hint };
    if (key.state !== 'absent') return { state: 'stored', ...asKeyFile(key.copy) };
  }
  return undefined;
}
