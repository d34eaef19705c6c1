import { findIssuer, possibleIssuers } from '../inventory/chains.ts';
import { type ExpiryOptions, expiryState } from '../inventory/expiry.ts';
import type { FoundCertificate, Inventory, Problem } from '../inventory/model.ts';

/**
 * Whether a problem could hide a certificate. An unreadable key or token file hides no expiry date.
 */
export function mayHideCertificate({ path, use }: Problem): boolean {
  if (use)
    return ['serving', 'client', 'peer', 'signer', 'trust', 'kubeconfig'].includes(use.purpose);
  return !/(\.key|[-_.]key\.pem|\.csv|\.pub)$/.test(path);
}

/**
 * Adds the CAs outside the PATHs that are due or not valid, since the listed certificates depend on
 * them.
 */
export function withFailingIssuers(
  inventory: Inventory,
  listed: FoundCertificate[],
  rule: ExpiryOptions,
): Set<FoundCertificate> {
  const all = new Set(listed);
  const failing = new Set(
    possibleIssuers(inventory).filter(
      (ca) => !all.has(ca) && expiryState(ca.certificate, rule) !== 'valid',
    ),
  );
  const reached = new Set(failing.size > 0 ? listed : []);
  for (const { certificate } of reached) {
    const issuer = findIssuer(inventory, certificate);
    if (!issuer) continue;
    reached.add(issuer);
    if (failing.has(issuer)) all.add(issuer);
  }
  return all;
}
