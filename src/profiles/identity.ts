import { unique } from '../support/collections.ts';
import { PkiError } from '../support/errors.ts';
import { didYouMean } from '../support/did-you-mean.ts';
import { invalidValueError } from '../yaml/validate.ts';
import type { KeyPath } from '../yaml/source.ts';
import {
  buildExtensions,
  crlDistributionPoint,
  EXTENSION,
  type Extension,
  markerExtension,
  type Usage,
} from '../x509/extensions.ts';
import { readKeyAlgorithm, type KeyAlgorithm } from '../x509/keys.ts';
import { type NameAttribute, attributeType, buildName } from '../x509/name.ts';
import { parseSans, type San } from '../x509/san.ts';
import type { CertificateSpec } from '../x509/sign.ts';
import type { Profile } from './load.ts';
import type { IssuerName } from './schema.ts';

/** What `${name}` stands for. A list may fill only a whole value, which it repeats. */
export type Placeholders = Record<string, string | readonly string[]>;

/** A profile with its placeholders filled: who a certificate is, and what it is for. */
export interface Identity {
  subject: NameAttribute[];
  sans: San[];
  usages: Usage[];
  isCA: boolean;
  pathLength: number | undefined;
  /** Extensions beyond those that follow from the fields above. */
  extensions: Extension[];
  issuer: IssuerName;
  /** `lifetime` and `keyAlgorithm` are set only if the profile states them. */
  lifetime: number | undefined;
  keyAlgorithm: KeyAlgorithm | undefined;
}

const PLACEHOLDER = /\$\{([^}]*)\}/g;
const NAME_FIELDS = ['C', 'ST', 'L', 'O', 'OU'] as const;

/** Without `placeholders` the profile's text is taken as it stands, as cfssl takes it. */
export function resolveIdentity(profile: Profile, placeholders?: Placeholders): Identity {
  const subject: NameAttribute[] = [];
  const add = (type: string, text: string | undefined, ...path: KeyPath): void => {
    if (!text) return;
    for (const value of fillPlaceholders(text, placeholders, profile, path))
      if (value) subject.push({ type, value });
  };
  // The attributes are added in the same order as cfssl adds them.
  for (const field of NAME_FIELDS) {
    profile.names.forEach((name, i) => add(field, name[field], 'names', i, field));
  }
  add('CN', profile.CN, 'CN');
  add('serialNumber', profile.serialnumber, 'serialnumber');
  profile.names.forEach((name, i) => {
    add('emailAddress', name.E, 'names', i, 'E');
    for (const [oid, text] of Object.entries(name.OID ?? {}))
      add(attributeType(oid), text, 'names', i);
  });

  const sans = resolveHosts(profile, placeholders);
  const usages = unique(profile.usages ?? defaultUsages(sans));
  const { pathlen, pathlenzero, expiry } = profile.ca ?? {};
  return {
    subject,
    sans,
    usages,
    isCA: usages.includes('cert sign'),
    pathLength: pathlen || (pathlenzero ? 0 : undefined),
    extensions: extraExtensions(profile),
    issuer: profile.issuer,
    lifetime: profile.expiry ?? expiry,
    keyAlgorithm: profile.key,
  };
}

/** A client certificate, and a serving one too if it names hosts. */
export function defaultUsages(sans: readonly San[]): Usage[] {
  const serving: Usage[] = sans.length > 0 ? ['server auth'] : [];
  return ['digital signature', 'key encipherment', ...serving, 'client auth'];
}

function resolveHosts(profile: Profile, placeholders: Placeholders | undefined): San[] {
  const sans = profile.hosts.flatMap((host, i) => {
    const hosts = fillPlaceholders(host, placeholders, profile, ['hosts', i]);
    try {
      return parseSans(hosts);
    } catch (error) {
      if (!(error instanceof PkiError)) throw error;
      throw invalidValueError(
        'INVALID_PROFILE',
        profile.source,
        ['hosts', i],
        error.message,
        error.hint,
      );
    }
  });
  return [...new Map(sans.map((san) => [san.value, san])).values()];
}

/** Replaces in one pass, so that a value which itself contains `${...}` stays text. */
function fillPlaceholders(
  text: string,
  placeholders: Placeholders | undefined,
  profile: Profile,
  path: KeyPath,
): readonly string[] {
  if (!placeholders || !text.includes('${')) return [text];
  const refuse = (cause: string, hint?: string): PkiError =>
    invalidValueError('INVALID_PROFILE', profile.source, path, cause, hint);
  const lookUp = (name: string): string | readonly string[] => {
    if (Object.hasOwn(placeholders, name)) return placeholders[name]!;
    throw refuse(`nothing fills \${${name}} here`, didYouMean(name, Object.keys(placeholders)));
  };
  const whole = /^\$\{([^}]*)\}$/.exec(text);
  if (whole) {
    const value = lookUp(whole[1]!);
    return typeof value === 'string' ? [value] : value;
  }
  const filled = text.replace(PLACEHOLDER, (_, name: string) => {
    const value = lookUp(name);
    if (typeof value !== 'string') throw refuse(`\${${name}} is a list, and must stand alone`);
    return value;
  });
  return [filled];
}

function extraExtensions(profile: Profile): Extension[] {
  const extensions = profile.extensions.map(({ Id, Critical, Value }) => ({
    oid: Id,
    critical: Critical,
    value: Buffer.from(Value, 'base64') as Buffer,
  }));
  if (profile.crl_url) extensions.push(crlDistributionPoint(profile.crl_url));
  if (profile.delegation_enabled) extensions.push(markerExtension(EXTENSION.delegationUsage));
  return extensions;
}

/** The certificate that gives `publicKey` this identity. */
export function buildCertificateSpec(
  identity: Identity,
  publicKey: Buffer,
  lifetime: number,
): CertificateSpec {
  // Only an RSA key can encipher another.
  const isRsa = readKeyAlgorithm(publicKey).startsWith('rsa');
  const usages = identity.usages.filter((usage) => isRsa || usage !== 'key encipherment');
  const { sans, isCA, pathLength, subject } = identity;
  const standard = buildExtensions({
    usages,
    sans,
    isCA,
    pathLength,
    emptySubject: subject.length === 0,
  });
  const extensions = [...standard, ...identity.extensions];
  const repeated = extensions.find(
    ({ oid }, i) => extensions.findIndex((other) => other.oid === oid) < i,
  );
  if (repeated) {
    throw new PkiError('INVALID_PROFILE', `the extension ${repeated.oid} would appear twice`, {
      hint: 'state usages and hosts under their own keys, not under "extensions"',
    });
  }
  return { subject: buildName(subject), publicKey, extensions, lifetime };
}
