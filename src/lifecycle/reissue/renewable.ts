import { pathsFrom } from '../../inventory/issuer-paths.ts';
import { findChain } from '../../inventory/chains.ts';
import type { FoundCertificate } from '../../inventory/model.ts';
import type { Certificate } from '../../x509/certificate.ts';
import { nameDefects, bestChain } from '../../x509/chain-defects.ts';
import { issuanceDefects, refuseDefects } from '../../x509/chain-refusal.ts';
import type { Reissue } from './reissue.ts';

/** Throws if Go's verifier would reject `ca` as the issuer of `leaf`. The check needs no key. */
export function checkRenewable(reissue: Reissue, leaf: Certificate, ca: FoundCertificate): void {
  const { inventory, now } = reissue.tree;
  const { defects } = bestChain(pathsFrom(inventory, ca), ({ cas, endsInTrustFile }) => {
    const current = cas.map((each) => reissue.latestCertificate(each));
    return issuanceDefects(current, leaf, { now, endsInTrustFile });
  });
  refuseDefects(defects, 'its CA ');
  // As in all signing, the name constraints of CAs above the trusted one apply too.
  refuseDefects(nameDefects(findChain(inventory, ca.certificate), leaf.sans), 'its CA ');
}
