import { dirname } from 'node:path';
import { issuersOf } from '../../inventory/chains.ts';
import type { CertificateCopy } from '../../inventory/model.ts';
import { isSelfSigned } from '../../x509/certificate.ts';
import { leafOf, sitesOf } from '../clusters.ts';
import { editFlags, reissue } from '../fixes.ts';
import type { Fault, Rule } from '../rule.ts';
import type { Scene } from '../scene.ts';
import { trustFaults } from '../trust.ts';
import { describe, quoted, within } from '../words.ts';

export const wrongIssuer: Rule = {
  id: 'wrong-issuer',
  reason: 'A certificate from another CA than the one that the other side trusts is refused.',
  defers: true,
  *check(scene) {
    for (const [end, { channel, verifier }] of trustFaults(scene).leaves) {
      const [copy, ca] = [leafOf(end), leafOf(verifier)];
      const { certificate } = copy;
      const isTwin = certificate.issuer.der.equals(ca.certificate.subject.der);
      const signer = isSelfSigned(certificate)
        ? 'itself'
        : `${isTwin ? 'another CA named ' : ''}${quoted(certificate.issuer)}`;
      const message = `is signed by ${signer}, so ${channel.verifier}, trusting ${ca.file.path}, will refuse it`;
      yield {
        severity: 'error',
        at: copy.file,
        message: within(copy.holder, message),
        fix:
          end.use?.flag === 'cert-dir' && channel.usage === 'server auth'
            ? editFlags(end.use.component!, 'set serverTLSBootstrap: true and approve its request')
            : reissue(scene, copy, { issuer: ca.found }),
      };
    }
    yield* orphans(scene);
  },
};

/** Leaves that nothing is known to use, beside a CA that has their issuer's name and another key. */
function* orphans(scene: Scene): Iterable<Fault> {
  const judged = new Set(
    sitesOf(scene).flatMap(({ channels }) =>
      channels.flatMap(({ presenters, verifiers }) =>
        verifiers.length > 0 ? presenters.map((end) => leafOf(end).found) : [],
      ),
    ),
  );
  const place = ({ file }: CertificateCopy, name: Buffer): string =>
    `${dirname(file.names[0]!)}\n${name.toString('hex')}`;
  const authorities = new Map(
    scene.inventory.certificates
      .flatMap(({ certificate, copies }) => (certificate.isCA ? copies : []))
      .filter(({ holder }) => !holder.embedded)
      .map((copy) => [place(copy, copy.certificate.subject.der), copy]),
  );
  for (const copy of scene.certificates) {
    const { certificate, holder, found } = copy;
    if (certificate.isCA || holder.embedded || judged.has(found)) continue;
    const ca = authorities.get(place(copy, certificate.issuer.der));
    if (!ca || scene.blamed.has(ca.file) || isSelfSigned(certificate)) continue;
    if (issuersOf(scene.inventory, certificate).length > 0) continue;
    yield {
      severity: 'error',
      at: copy.file,
      message: `names ${describe(ca.certificate)} as its issuer, but ${ca.file.path} did not sign it`,
      fix: reissue(scene, copy, { issuer: ca.found }),
    };
  }
}
