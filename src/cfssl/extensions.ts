import { PkiError } from '../support/errors.ts';
import { Element, encode, encodeOid, NULL, sequence, TAG } from '../x509/der.ts';
import { crlDistributionPoint, EXTENSION, type Extension } from '../x509/extensions.ts';
import { encodeSans } from '../x509/san.ts';
import type { Warn } from './call.ts';
import type { SigningProfile } from './config.ts';

const OID = {
  authorityInfoAccess: '1.3.6.1.5.5.7.1.1',
  ocsp: '1.3.6.1.5.5.7.48.1',
  caIssuers: '1.3.6.1.5.5.7.48.2',
  ocspNoCheck: '1.3.6.1.5.5.7.48.1.5',
  policies: '2.5.29.32',
  'id-qt-cps': '1.3.6.1.5.5.7.2.1',
  'id-qt-unotice': '1.3.6.1.5.5.7.2.2',
  delegationUsage: '1.3.6.1.4.1.44363.44',
};

/** What a profile adds beyond usages, names and constraints. */
export function profileExtensions(profile: SigningProfile): Extension[] {
  const extensions: Extension[] = [];
  const add = (oid: string, value: Buffer): number =>
    extensions.push({ oid, critical: false, value });
  const access = [
    ...(profile.ocsp_url ? [accessDescription(OID.ocsp, profile.ocsp_url)] : []),
    ...(profile.issuer_urls ?? []).map((url) => accessDescription(OID.caIssuers, url)),
  ];
  if (access.length > 0) add(OID.authorityInfoAccess, sequence(...access));
  if (profile.crl_url) extensions.push(crlDistributionPoint(profile.crl_url));
  if (profile.policies?.length) add(OID.policies, sequence(...profile.policies.map(encodePolicy)));
  if (profile.ocsp_no_check) add(OID.ocspNoCheck, NULL);
  return extensions;
}

function accessDescription(method: string, url: string): Buffer {
  const location = new Element(encodeSans([{ type: 'uri', value: url }])).content;
  return sequence(encodeOid(method), location);
}

function encodePolicy({ ID, Qualifiers }: NonNullable<SigningProfile['policies']>[number]): Buffer {
  const qualifiers = Qualifiers.map(({ Type, Value }) =>
    sequence(
      encodeOid(OID[Type]),
      Type === 'id-qt-cps'
        ? encode(TAG.ia5String, Buffer.from(Value))
        : sequence(encode(TAG.utf8String, Buffer.from(Value))),
    ),
  );
  return sequence(encodeOid(ID), ...(qualifiers.length > 0 ? [sequence(...qualifiers)] : []));
}

/** Read from the request field by field, under the profile's rules. */
const READ_ELSEWHERE: string[] = [EXTENSION.subjectAltName, EXTENSION.basicConstraints];
const SIGNERS_OWN: string[] = [
  EXTENSION.keyUsage,
  EXTENSION.extendedKeyUsage,
  EXTENSION.subjectKeyId,
  EXTENSION.authorityKeyId,
];

/** The request's extensions that may join `own`, the profile's. */
export function copiedExtensions(
  requested: readonly Extension[],
  own: readonly Extension[],
  profile: SigningProfile,
  warn: Warn,
): Extension[] {
  const mayCopy = profile.copy_extensions && !profile.CSRWhitelist;
  const taken = new Set([...SIGNERS_OWN, ...own.map(({ oid }) => oid)]);
  return requested.filter(({ oid }) => {
    if (READ_ELSEWHERE.includes(oid)) return false;
    if (taken.has(oid)) {
      if (mayCopy) warn(`the request's extension ${oid} is not copied: the signer sets it`);
      return false;
    }
    taken.add(oid);
    // A CA that asks for less power gets what it asks for.
    if (oid === EXTENSION.nameConstraints && profile.ca_constraint?.is_ca) return true;
    if (!mayCopy && (oid !== OID.delegationUsage || profile.CSRWhitelist)) {
      warn(`the request's extension ${oid} is left out: the profile copies no extensions`);
      return false;
    }
    if (profile.allowed_extensions?.includes(oid) ?? true) return true;
    throw new PkiError('ISSUANCE_REFUSED', `the extension ${oid} is not in "allowed_extensions"`);
  });
}
