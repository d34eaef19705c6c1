import { at, unlessDamaged } from '../support/errors.ts';
import { isEncryptedKey, privateKeyText } from '../x509/keys.ts';
import type { KeyFile } from './keyring.ts';

/** The file's key alone, in PEM, and encrypted if it is so in the file. */
export function storedPem({ content, place }: KeyFile): string {
  return `${at(place, () => privateKeyText(content))
    .replaceAll('\r', '')
    .trimEnd()}\n`;
}

export function isEncrypted(file: KeyFile): boolean {
  return isEncryptedKey(unlessDamaged(() => storedPem(file)) ?? '');
}
