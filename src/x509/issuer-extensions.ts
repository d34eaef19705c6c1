import {
  AccessDescription,
  AuthorityInfoAccessSyntax,
  CertificatePolicies,
  DisplayText,
  GeneralName,
  id_ad_caIssuers,
  id_ad_ocsp,
  id_ce_certificatePolicies,
  id_pe_authorityInfoAccess,
  id_qt_csp,
  id_qt_unotice,
  PolicyInformation,
  PolicyQualifierInfo,
  Qualifier,
  UserNotice,
} from '@peculiar/asn1-x509';
import { serialize, toArrayBuffer } from './asn1.ts';
import type { Extension } from './extensions.ts';

// What a CA says about itself in the certificates that it signs.

export interface Policy {
  oid: string;
  /** The URL of the CA's practice statement, or a notice to show. */
  qualifiers: { type: 'statement' | 'notice'; value: string }[];
}

/** Where to ask whether a certificate is revoked, and where to fetch its issuer. */
export function authorityInfoAccess(
  ocspUrls: readonly string[],
  issuerUrls: readonly string[],
): Extension {
  const describe = (accessMethod: string, url: string): AccessDescription =>
    new AccessDescription({
      accessMethod,
      accessLocation: new GeneralName({ uniformResourceIdentifier: url }),
    });
  const access = new AuthorityInfoAccessSyntax([
    ...ocspUrls.map((url) => describe(id_ad_ocsp, url)),
    ...issuerUrls.map((url) => describe(id_ad_caIssuers, url)),
  ]);
  return { oid: id_pe_authorityInfoAccess, critical: false, value: serialize(access) };
}

export function certificatePolicies(policies: readonly Policy[]): Extension {
  const list = policies.map(
    ({ oid, qualifiers }) =>
      new PolicyInformation({
        policyIdentifier: oid,
        policyQualifiers: qualifiers.length > 0 ? qualifiers.map(policyQualifier) : undefined,
      }),
  );
  const value = serialize(new CertificatePolicies(list));
  return { oid: id_ce_certificatePolicies, critical: false, value };
}

function policyQualifier({ type, value }: Policy['qualifiers'][number]): PolicyQualifierInfo {
  const qualifier =
    type === 'statement'
      ? new Qualifier({ cPSuri: value })
      : new UserNotice({ explicitText: new DisplayText({ utf8String: value }) });
  return new PolicyQualifierInfo({
    policyQualifierId: type === 'statement' ? id_qt_csp : id_qt_unotice,
    qualifier: toArrayBuffer(serialize(qualifier)),
  });
}
