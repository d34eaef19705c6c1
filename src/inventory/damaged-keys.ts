import { PkiError } from '../support/errors.ts';
import { containerLabel, type FoundCertificate, type Inventory, type KeyCopy } from './model.ts';
import { findIntactCopy, keyBeside } from './pairing.ts';

/** Stops a change that depends on `copies` if one of them is damaged, and names a good copy. */
export function refuseDamagedKeys(inventory: Inventory, copies: KeyCopy[]): void {
  const damaged = copies.find(({ key }) => key.damage());
  if (!damaged) return;
  const intact = findIntactCopy(inventory, damaged);
  const message = `${containerLabel(damaged.container)}: ${damaged.key.damage()}`;
  throw new PkiError('INVALID_KEY', message, {
    hint: intact
      ? `restore it from ${intact.file.path}, which is a good copy`
      : 'restore it from a backup or a control plane',
  });
}

/** A rotation would leave a damaged copy of a CA's key behind when it replaces the others. */
export function refuseDamagedCAKey(inventory: Inventory, ca: FoundCertificate): void {
  const beside = ca.copies
    .filter(({ container }) => !container.embedded)
    .map((copy) => keyBeside(inventory, copy));
  refuseDamagedKeys(
    inventory,
    beside.flatMap((key) =>
      key.state === 'unreadable' ? (key.file.containers[0]?.keys ?? []) : [],
    ),
  );
}
