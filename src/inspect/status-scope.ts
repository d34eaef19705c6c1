import { issuerOf, possibleIssuers } from '../inventory/chains.ts';
import { type ExpiryOptions, expiryState } from '../inventory/expiry.ts';
import type { FoundCertificate, Inventory, Problem } from '../inventory/model.ts';

/** Keys and tokens have no dates, so an account that may not read them misses nothing. */
export function mayHideCertificate({ path, use }: Problem): boolean {
  if (use)
    return ['serving', 'client', 'peer', 'signer', 'trust', 'kubeconfig'].includes(use.purpose);
  return !/(\.key|[-_.]key\.pem|\.csv|\.pub)$/.test(path);
}

/** A CA outside the paths is listed too when it is about to take their certificates with it. */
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
    const issuer = issuerOf(inventory, certificate);
    if (!issuer) continue;
    reached.add(issuer);
    if (failing.has(issuer)) all.add(issuer);
  }
  return all;
}
