import { dirname } from 'node:path';
import { findIssuers } from '../../inventory/chains.ts';
import type { CertificateCopy } from '../../inventory/model.ts';
import { isSelfSigned } from '../../x509/certificate.ts';
import { firstCertificate, findClusters } from '../clusters.ts';
import { reissueFix } from '../fixes.ts';
import type { Fault, Rule } from '../rule.ts';
import { requestServingCertificate } from '../setting-fixes.ts';
import type { DoctorContext } from '../context.ts';
import { trustFaults } from '../trust.ts';
import { certificateLabel, quotedName, prefixWithEntry } from '../labels.ts';

export const wrongIssuer: Rule = {
  id: 'wrong-issuer',
  reason: 'A certificate from another CA than the one that the other side trusts is refused.',
  skipsFilesWithErrors: true,
  *check(context) {
    for (const [peer, { channel, verifier }] of trustFaults(context).leaves) {
      const [copy, ca] = [firstCertificate(peer), firstCertificate(verifier)];
      const { certificate } = copy;
      const hasSameName = certificate.issuer.der.equals(ca.certificate.subject.der);
      const signer = isSelfSigned(certificate)
        ? 'itself'
        : `${hasSameName ? 'another CA named ' : ''}${quotedName(certificate.issuer)}`;
      const message = `is signed by ${signer}, so ${channel.verifier}, trusting ${ca.file.path}, will refuse it`;
      yield {
        severity: 'error',
        at: copy.file,
        message: prefixWithEntry(copy.container, message),
        fix:
          peer.use?.flag === 'cert-dir' && channel.usage === 'server auth'
            ? requestServingCertificate(peer.use.component)
            : reissueFix(context, copy, { issuer: ca.found }),
      };
    }
    yield* unusedLeafFaults(context);
  },
};

/** Leaves that nothing is known to use, beside a CA that has their issuer's name and another key. */
function* unusedLeafFaults(context: DoctorContext): Iterable<Fault> {
  const judged = new Set(
    findClusters(context).flatMap(({ channels }) =>
      channels.flatMap(({ presenters, verifiers }) =>
        verifiers.length > 0 ? presenters.map((peer) => firstCertificate(peer).found) : [],
      ),
    ),
  );
  const folderAndName = ({ file }: CertificateCopy, name: Buffer): string =>
    `${dirname(file.names[0]!)}\n${name.toString('hex')}`;
  const authorities = new Map(
    context.inventory.certificates
      .flatMap(({ certificate, copies }) => (certificate.isCA ? copies : []))
      .filter(({ container }) => !container.embedded)
      .map((copy) => [folderAndName(copy, copy.certificate.subject.der), copy]),
  );
  for (const copy of context.certificates) {
    const { certificate, container, found } = copy;
    if (certificate.isCA || container.embedded || judged.has(found)) continue;
    const ca = authorities.get(folderAndName(copy, certificate.issuer.der));
    if (!ca || context.filesWithErrors.has(ca.file) || isSelfSigned(certificate)) continue;
    if (findIssuers(context.inventory, certificate).length > 0) continue;
    yield {
      severity: 'error',
      at: copy.file,
      message: `names ${certificateLabel(ca.certificate)} as its issuer, but ${ca.file.path} did not sign it`,
      fix: reissueFix(context, copy, { issuer: ca.found }),
    };
  }
}
