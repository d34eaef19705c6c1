import { formatDate } from '../support/duration.ts';
import { PkiError } from '../support/errors.ts';
import { type Certificate, certificatePem } from '../x509/certificate.ts';
import { buildExtensions, type Extension } from '../x509/extensions.ts';
import { type NameAttribute, formatName } from '../x509/name.ts';
import type { San } from '../x509/san.ts';
import { BACKDATE, type CertificateSpec, signCertificate, type Issuer } from '../x509/sign.ts';
import type { CfsslCall, Warn } from './call.ts';
import type { SigningProfile } from './config.ts';
import { copiedExtensions, profileExtensions } from './extensions.ts';
import { hostSans } from './hosts.ts';
import { buildGoName, overrideAttributes } from './subject.ts';

/** What a request, or the CSR file behind it, asks for. */
export interface RequestedFields {
  subject: readonly NameAttribute[];
  sans: readonly San[];
  extensions: readonly Extension[];
  isCA: boolean;
  pathLength: number | undefined;
}

/** Values from the signer's command line. They replace the requested ones. */
export interface Overrides {
  subject: readonly NameAttribute[];
  sans: readonly San[] | undefined;
}

export interface SigningInput {
  requested: RequestedFields;
  overrides: Overrides;
  publicKey: Buffer;
  profile: SigningProfile;
}

export function flagOverrides({ flags, warn }: CfsslCall): Overrides {
  const [cn, hosts] = [flags.get('cn'), flags.get('hostname')];
  return {
    subject: cn === undefined ? [] : [{ type: 'CN', value: cn }],
    sans: hosts === undefined ? undefined : hostSans(hosts.split(','), warn),
  };
}

export function applyOverrides(
  claims: RequestedFields,
  { subject, sans }: Overrides,
): RequestedFields {
  return {
    ...claims,
    subject: overrideAttributes(claims.subject, subject),
    sans: sans ?? claims.sans,
  };
}

/** Signs as cfssl's local signer does, and returns the certificate in PEM. */
export async function signWithProfile(
  input: SigningInput,
  signer: Issuer,
  { now, warn }: CfsslCall,
): Promise<string> {
  const { profile, publicKey } = input;
  const claims = applyOverrides(applyCsrWhitelist(input.requested, profile, warn), input.overrides);
  const subject = buildGoName(claims.subject);
  checkNames(subject.attributes, claims.sans, profile);

  const isCA = profile.ca_constraint?.is_ca ?? false;
  if (claims.isCA && !isCA) {
    throw new PkiError('ISSUANCE_REFUSED', 'the request is for a CA, but the profile is not', {
      hint: 'choose a profile with "ca_constraint": {"is_ca": true}',
    });
  }
  const pathLength = isCA ? pathLengthFor(claims, profile, signer.certificate, warn) : undefined;
  if (isCA && signer.certificate) checkIssuerPathLength(pathLength, signer.certificate);
  const sans = claims.sans.filter(({ type }) => !isCA || type === 'ip');
  const emptySubject = subject.attributes.length === 0;
  if (emptySubject && (isCA || sans.length === 0)) {
    throw new PkiError('ISSUANCE_REFUSED', 'the certificate would have no name', {
      hint: 'give it a "CN"',
    });
  }

  const fromProfile = [
    ...buildExtensions({ usages: profile.usages, sans, isCA, pathLength, emptySubject }),
    ...profileExtensions(profile),
  ];
  const extensions = [
    ...fromProfile,
    ...copiedExtensions(claims.extensions, fromProfile, profile, warn),
  ];
  const spec = { subject, publicKey, extensions, ...validity(profile, signer, now) };
  const { certificate, cutShort } = await signCertificate(spec, signer, now);
  const end = formatDate(certificate.notAfter);
  if (cutShort) warn(`the certificate ends with its CA, on ${end}, sooner than the profile says`);
  if (certificate.notAfter <= now) warn(`the certificate has expired already, on ${end}`);
  return certificatePem(certificate);
}

function applyCsrWhitelist(
  claims: RequestedFields,
  { CSRWhitelist: allowed }: SigningProfile,
  warn: Warn,
): RequestedFields {
  if (!allowed) return claims;
  const kinds = {
    dns: allowed.DNSNames,
    ip: allowed.IPAddresses,
    email: allowed.EmailAddresses,
    uri: allowed.URIs,
  };
  const sans = claims.sans.filter(({ type }) => type !== 'other' && kinds[type]);
  if (sans.length < claims.sans.length) warn('"CSRWhitelist" leaves out hosts of the request');
  return { ...claims, sans, subject: allowed.Subject ? claims.subject : [] };
}

function checkNames(subject: NameAttribute[], sans: readonly San[], profile: SigningProfile): void {
  const names = [
    ...subject.filter(({ type, value }) => type === 'CN' && value !== ''),
    ...sans.filter(({ type }) => type !== 'ip'),
  ];
  const forbiddenName = names.find(({ value }) => profile.name_whitelist?.test(value) === false);
  if (!forbiddenName) return;
  const message = `"${forbiddenName.value}" does not match the profile's "name_whitelist"`;
  throw new PkiError('ISSUANCE_REFUSED', message);
}

function pathLengthFor(
  claims: RequestedFields,
  profile: SigningProfile,
  issuer: Certificate | undefined,
  warn: Warn,
): number | undefined {
  const { max_path_len: maxPathLength, max_path_len_zero: isZero } = profile.ca_constraint ?? {};
  if (maxPathLength === 0 && !isZero)
    warn('"max_path_len": 0 is no limit without "max_path_len_zero"');
  const hasLimit = maxPathLength ? maxPathLength > 0 : isZero;
  const limit = hasLimit ? maxPathLength || 0 : undefined;
  if (claims.pathLength === undefined || claims.pathLength >= (limit ?? Infinity)) return limit;
  if (issuer)
    warn(`the request's path length, ${claims.pathLength}, is below the profile's and is kept`);
  return claims.pathLength;
}

function checkIssuerPathLength(pathLength: number | undefined, issuer: Certificate): void {
  if (issuer.pathLength === undefined || (pathLength ?? 0) < issuer.pathLength) return;
  const name = formatName(issuer.subject);
  const wanted = issuer.pathLength === 0 ? 'no CA' : `no CA of path length ${pathLength}`;
  const message = `"${name}" has path length ${issuer.pathLength}, and may sign ${wanted}`;
  throw new PkiError('ISSUANCE_REFUSED', message);
}

function validity(
  profile: SigningProfile,
  { certificate: issuer }: Issuer,
  now: Date,
): Pick<CertificateSpec, 'notBefore' | 'lifetime'> {
  const notBefore = profile.not_before ?? new Date(now.getTime() - (profile.backdate || BACKDATE));
  const start = profile.not_before ?? now;
  const end = profile.not_after?.getTime() ?? start.getTime() + profile.expiry;
  // An expired issuer has a message of its own.
  const issuerEnd = issuer && issuer.notAfter > now ? issuer.notAfter.getTime() : Infinity;
  if (Math.min(end, issuerEnd) <= notBefore.getTime()) {
    const message = `the certificate would end before it starts, on ${formatDate(notBefore)}`;
    throw new PkiError('ISSUANCE_REFUSED', message, { hint: 'see "not_before" and "not_after"' });
  }
  return { notBefore, lifetime: end - now.getTime() };
}
