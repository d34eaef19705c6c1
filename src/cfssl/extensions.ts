import { PkiError } from '../support/errors.ts';
import {
  crlDistributionPoint,
  EXTENSION,
  type Extension,
  markerExtension,
} from '../x509/extensions.ts';
import {
  authorityInfoAccess,
  certificatePolicies,
  type Policy,
} from '../x509/issuer-extensions.ts';
import type { Warn } from './call.ts';
import type { SigningProfile } from './config.ts';

/** What a profile adds beyond usages, names and constraints. */
export function profileExtensions(profile: SigningProfile): Extension[] {
  const extensions: Extension[] = [];
  const ocspUrls = profile.ocsp_url ? [profile.ocsp_url] : [];
  const issuerUrls = profile.issuer_urls ?? [];
  if (ocspUrls.length > 0 || issuerUrls.length > 0)
    extensions.push(authorityInfoAccess(ocspUrls, issuerUrls));
  if (profile.crl_url) extensions.push(crlDistributionPoint(profile.crl_url));
  if (profile.policies?.length)
    extensions.push(certificatePolicies(profile.policies.map(toPolicy)));
  if (profile.ocsp_no_check) extensions.push(markerExtension(EXTENSION.ocspNoCheck));
  return extensions;
}

function toPolicy({ ID, Qualifiers }: NonNullable<SigningProfile['policies']>[number]): Policy {
  return {
    oid: ID,
    qualifiers: Qualifiers.map(({ Type, Value }) => ({
      type: Type === 'id-qt-cps' ? 'statement' : 'notice',
      value: Value,
    })),
  };
}

/**
 * These are never copied whole: their fields are read from the request under the profile's rules.
 */
const READ_ELSEWHERE: string[] = [EXTENSION.subjectAltName, EXTENSION.basicConstraints];
const SET_BY_SIGNER: string[] = [
  EXTENSION.keyUsage,
  EXTENSION.extendedKeyUsage,
  EXTENSION.subjectKeyId,
  EXTENSION.authorityKeyId,
];

/** The request's extensions that may be added to those of the profile. */
export function copiedExtensions(
  requested: readonly Extension[],
  fromProfile: readonly Extension[],
  profile: SigningProfile,
  warn: Warn,
): Extension[] {
  const mayCopy = profile.copy_extensions && !profile.CSRWhitelist;
  const usedOids = new Set([...SET_BY_SIGNER, ...fromProfile.map(({ oid }) => oid)]);
  return requested.filter(({ oid }) => {
    if (READ_ELSEWHERE.includes(oid)) return false;
    if (usedOids.has(oid)) {
      if (mayCopy) warn(`the request's extension ${oid} is not copied: the signer sets it`);
      return false;
    }
    usedOids.add(oid);
    // Name constraints only limit a CA, so they are always safe to copy.
    if (oid === EXTENSION.nameConstraints && profile.ca_constraint?.is_ca) return true;
    if (!mayCopy && (oid !== EXTENSION.delegationUsage || profile.CSRWhitelist)) {
      warn(`the request's extension ${oid} is left out: the profile copies no extensions`);
      return false;
    }
    if (profile.allowed_extensions?.includes(oid) ?? true) return true;
    throw new PkiError('ISSUANCE_REFUSED', `the extension ${oid} is not in "allowed_extensions"`);
  });
}
