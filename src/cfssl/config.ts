import * as v from 'valibot';
import { goMapping, oid, parseUsage } from '../profiles/schema.ts';
import { unique } from '../support/collections.ts';
import { HOUR, parseDuration, parseLifetime } from '../support/duration.ts';
import { PkiError, errorReason } from '../support/errors.ts';
import { readText } from '../support/files.ts';
import { didYouMean } from '../support/did-you-mean.ts';
import { invalidValueError, parsedBy, type LocatedValue, validate } from '../yaml/validate.ts';
import { parseDocument } from '../yaml/read.ts';
import type { Usage } from '../x509/extensions.ts';
import { type CfsslCall, inputDisplayName, type Warn } from './call.ts';
import { dropIgnoredFields } from './go-json.ts';

/**
 * Converts a Go regular expression. Unicode mode rejects Go-only syntax instead of misreading it.
 */
function parseGoPattern(text: string): RegExp {
  const anchors: Record<string, string> = { A: '^', z: '$' };
  const pattern = text
    .replace(/^\(\?i\)/, '')
    .replaceAll('(?P<', '(?<')
    .replace(/\\(.)/gs, (escape, character: string) =>
      /[ -/:-@[-`{-~]/.test(character)
        ? `\\x${character.charCodeAt(0).toString(16)}`
        : (anchors[character] ?? escape),
    );
  try {
    return new RegExp(pattern, text.startsWith('(?i)') ? 'iu' : 'u');
  } catch (cause) {
    const reason = errorReason(cause).split(': ').at(-1)!.toLowerCase();
    throw new PkiError('INVALID_CONFIG', `is not a supported regular expression: ${reason}`);
  }
}

const optionalParsed = <T>(parse: (text: string) => T) =>
  v.optional(v.pipe(v.string(), parsedBy(parse)));
const ascii = v.pipe(v.string(), v.regex(/^[ -~]*$/, 'must be ASCII'));
const flag = v.optional(v.boolean());
const anything = v.optional(v.unknown());
const timestamp = v.optional(
  v.pipe(
    v.string(),
    v.isoTimestamp('must be a time such as 2030-01-31T12:00:00Z'),
    v.transform((text) => new Date(text)),
    v.date('must be a time such as 2030-01-31T12:00:00Z'),
  ),
);
const qualifier = v.pipe(
  goMapping({
    Type: v.picklist(['id-qt-cps', 'id-qt-unotice']),
    Value: v.string(),
  }),
  v.check(
    ({ Type, Value }) => Type !== 'id-qt-cps' || v.is(ascii, Value),
    'the Value of an id-qt-cps must be ASCII',
  ),
);

const signingProfile = goMapping({
  usages: v.optional(v.array(v.pipe(v.string(), parsedBy(parseUsage))), []),
  expiry: optionalParsed(parseLifetime),
  backdate: optionalParsed(parseDuration),
  not_before: timestamp,
  not_after: timestamp,
  ca_constraint: v.optional(
    goMapping({
      is_ca: flag,
      max_path_len: v.optional(v.pipe(v.number(), v.safeInteger(), v.minValue(-1))),
      max_path_len_zero: flag,
    }),
  ),
  issuer_urls: v.optional(v.array(ascii)),
  ocsp_url: v.optional(ascii),
  crl_url: v.optional(ascii),
  ocsp_no_check: flag,
  name_whitelist: optionalParsed(parseGoPattern),
  copy_extensions: flag,
  allowed_extensions: v.optional(v.array(oid)),
  policies: v.optional(
    v.array(goMapping({ ID: oid, Qualifiers: v.optional(v.array(qualifier), []) })),
  ),
  CSRWhitelist: v.optional(
    goMapping({
      Subject: flag,
      PublicKeyAlgorithm: flag,
      PublicKey: flag,
      SignatureAlgorithm: flag,
      DNSNames: flag,
      IPAddresses: flag,
      EmailAddresses: flag,
      URIs: flag,
    }),
  ),
  ClientProvidesSerialNumbers: flag,
  auth_key: anything,
  prev_auth_key: anything,
  remote: anything,
  auth_remote: anything,
  ct_log_servers: anything,
  cert_store: anything,
  lint_error_level: anything,
  ignored_lints: anything,
  ignored_lint_sources: anything,
});

type ParsedProfile = v.InferOutput<typeof signingProfile>;

/** One profile of a cfssl config file, checked to have all that signing needs. */
export type SigningProfile = ParsedProfile & { expiry: number };

/** Settings that we do not support. They are refused only in the profile that is used. */
const UNSUPPORTED: [key: keyof ParsedProfile, reason: string][] = [
  ['remote', 'signing through a cfssl server is left out'],
  ['auth_remote', 'signing through a cfssl server is left out'],
  ['auth_key', 'only a cfssl server can ask for this key, and that is left out'],
  ['prev_auth_key', 'only a cfssl server can ask for this key, and that is left out'],
  ['ct_log_servers', 'certificate transparency is left out'],
  ['cert_store', "cfssl's certificate database is left out"],
  ['lint_error_level', 'linting before issuance is left out'],
  ['ClientProvidesSerialNumbers', 'the command line has no way to give a serial number'],
];

const LEAF_USAGES: Usage[] = [
  'digital signature',
  'key encipherment',
  'server auth',
  'client auth',
];
export const DEFAULT_PROFILE: SigningProfile = { usages: LEAF_USAGES, expiry: 8760 * HOUR };

/**
 * Loads the profile that `-config` and `-profile` choose. Other named profiles are not validated.
 */
export function loadSigningProfile(call: CfsslCall, builtIn = DEFAULT_PROFILE): SigningProfile {
  const [file, name] = [call.flags.get('config'), call.flags.get('profile')];
  if (file === undefined) {
    if (name === undefined || name === 'default') return builtIn;
    throw new PkiError('NOT_FOUND', `unknown profile "${name}": no -config is given`);
  }
  const source = parseDocument(readText(file), inputDisplayName(file));
  const { default: base, profiles } = readSigning(source, name, call.warn);
  const named = name === undefined || name in {} ? undefined : profiles[name];
  if (!named && name !== undefined && name !== 'default') {
    throw new PkiError('NOT_FOUND', `${inputDisplayName(file)}: unknown profile "${name}"`, {
      hint: didYouMean(name, Object.keys(profiles)),
    });
  }
  if (!named) return base ? requireUsableProfile(base, source, ['signing', 'default']) : builtIn;
  const profile = requireUsableProfile(named as ParsedProfile, source, [
    'signing',
    'profiles',
    name!,
  ]);
  return inheritDefaults(profile, base, call.warn);
}

/** Reads the default profile and the profile called `name`. */
function readSigning(
  source: LocatedValue,
  name: string | undefined,
  warn: Warn,
): { default?: ParsedProfile; profiles: Record<string, unknown> } {
  // Valibot would mistake an inherited property, such as `constructor`, for a profile.
  const chosen =
    name === undefined || name in {} ? [] : [[name, v.optional(signingProfile)] as const];
  const schema = goMapping({
    signing: goMapping({
      default: v.optional(signingProfile),
      profiles: v.optional(v.looseObject(Object.fromEntries(chosen)), {}),
    }),
    auth_keys: anything,
    remotes: anything,
    ocsp: anything,
  });
  return validate(
    schema,
    dropIgnoredFields(source, schema, 'INVALID_CONFIG', warn),
    'INVALID_CONFIG',
  ).signing;
}

function requireUsableProfile(
  profile: ParsedProfile,
  source: LocatedValue,
  path: string[],
): SigningProfile {
  for (const [key, reason] of UNSUPPORTED) {
    const value = profile[key];
    if (!value || (typeof value === 'object' && Object.keys(value).length === 0)) continue;
    throw invalidValueError(
      'UNSUPPORTED',
      source,
      [...path, key],
      reason,
      'remove it to sign without it',
    );
  }
  if (profile.CSRWhitelist && !profile.CSRWhitelist.PublicKey) {
    throw invalidValueError(
      'INVALID_CONFIG',
      source,
      [...path, 'CSRWhitelist'],
      'must allow "PublicKey"',
    );
  }
  const { expiry, usages } = profile;
  if (expiry === undefined)
    throw invalidValueError('INVALID_CONFIG', source, path, 'has no "expiry"');
  if (usages.length === 0) {
    const hint = 'add them, or choose another profile with -profile';
    throw invalidValueError('INVALID_CONFIG', source, path, 'has no "usages"', hint);
  }
  return { ...profile, expiry, usages: unique(usages) };
}

function inheritDefaults(
  profile: SigningProfile,
  base: ParsedProfile | undefined,
  warn: Warn,
): SigningProfile {
  for (const key of ['name_whitelist', 'CSRWhitelist'] as const) {
    if (base?.[key] && !profile[key]) warn(`"${key}" in "default" binds no named profile`);
  }
  return {
    ...profile,
    issuer_urls: profile.issuer_urls ?? base?.issuer_urls,
    ocsp_url: profile.ocsp_url || base?.ocsp_url,
    crl_url: profile.crl_url || base?.crl_url,
  };
}
