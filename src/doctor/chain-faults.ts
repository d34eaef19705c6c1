import { type IssuerPath, pathsAbove } from '../inventory/issuer-paths.ts';
import type { CertificateCopy, FoundCertificate } from '../inventory/model.ts';
import { memoized } from '../support/memoized.ts';
import {
  chainDefects,
  type Defect,
  type DefectCode,
  bestChain,
  statedUsages,
  type TlsUsage,
} from '../x509/chain-defects.ts';
import type { DoctorContext } from './context.ts';

/** One of the validator's defects, with the leaf that Go refuses for it. */
export interface ChainFault extends Defect {
  leaf: CertificateCopy;
  /** The leaf itself, or a CA above it. */
  faultyCertificate: FoundCertificate;
}

/** Each leaf is validated once, and each rule takes the codes that it explains. */
export const chainFaults = (context: DoctorContext, ...codes: DefectCode[]): ChainFault[] =>
  allFaults(context).filter(({ code }) => codes.includes(code));

const NO_ISSUER: IssuerPath = { cas: [], endsInTrustFile: false };

const allFaults = memoized(({ inventory, certificates, now }: DoctorContext): ChainFault[] =>
  certificates.flatMap((leaf) => {
    const { certificate, found } = leaf;
    if (certificate.isCA) return [];
    const paths = pathsAbove(inventory, certificate);
    const usages = neededUsages(leaf);
    const { chain, defects } = bestChain(paths.length > 0 ? paths : [NO_ISSUER], (path) =>
      chainDefects([certificate, ...path.cas.map((ca) => ca.certificate)], {
        now,
        usages,
        endsInTrustFile: path.endsInTrustFile,
      }),
    );
    return defects.map((defect) => {
      const faultyCertificate =
        chain.cas.find((ca) => ca.certificate === defect.certificate) ?? found;
      return { ...defect, leaf, faultyCertificate };
    });
  }),
);

/** The certificate's extended key usages. If it has none, the usages that its flags require. */
function neededUsages({ certificate, container }: CertificateCopy): TlsUsage[] {
  if (certificate.extendedUsages?.length) return statedUsages(certificate.extendedUsages);
  return container.uses.flatMap(({ purpose }): TlsUsage[] => {
    if (purpose === 'peer') return ['server auth', 'client auth'];
    return purpose === 'serving' ? ['server auth'] : purpose === 'client' ? ['client auth'] : [];
  });
}
