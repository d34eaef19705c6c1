import { unique } from '../support/collections.ts';
import { PkiError } from '../support/errors.ts';
import { containerLabel, type FoundCertificate, type Inventory, type KeyCopy } from './model.ts';
import { damagedKeysFor, findIntactCopy, keyBeside } from './pairing.ts';

/** Says what is wrong with a key, and names a good copy. */
export function damagedKeyError(inventory: Inventory, damaged: KeyCopy): PkiError {
  const intact = findIntactCopy(inventory, damaged);
  const message = `${containerLabel(damaged.container)}: ${damaged.key.damage()}`;
  return new PkiError('INVALID_KEY', message, {
    hint: intact
      ? `restore it from ${intact.file.path}, which is a good copy`
      : 'restore it from a backup or a control plane',
  });
}

/** Stops a change that depends on `copies` if one of them is damaged. */
export function refuseDamagedKeys(inventory: Inventory, copies: KeyCopy[]): void {
  const damaged = copies.find(({ key }) => key.damage());
  if (damaged) throw damagedKeyError(inventory, damaged);
}

/** The damaged copies of a CA's key: those beside its certificate, and those that state its public half. */
export function findDamagedCAKeys(inventory: Inventory, ca: FoundCertificate): KeyCopy[] {
  const beside = ca.copies
    .filter(({ container }) => !container.embedded)
    .map((copy) => keyBeside(inventory, copy))
    .flatMap((key) => (key.state === 'unreadable' ? (key.file.containers[0]?.keys ?? []) : []))
    .filter(({ key }) => key.damage());
  return unique([...beside, ...damagedKeysFor(inventory, ca.certificate.publicKey)]);
}
