import { resolveIdentity } from '../profiles/identity.ts';
import { parseProfile, type Profile } from '../profiles/load.ts';
import { profileSchema } from '../profiles/schema.ts';
import { PkiError } from '../support/errors.ts';
import { readText } from '../support/files.ts';
import { parseDocument } from '../yaml/read.ts';
import { buildExtensions, EXTENSION } from '../x509/extensions.ts';
import type { Name } from '../x509/name.ts';
import { createRequest } from '../x509/request.ts';
import type { Signer } from '../x509/signer.ts';
import { placeOf, type Warn } from './call.ts';
import { asGoReads } from './go-json.ts';
import { hostSans } from './hosts.ts';
import type { Claims } from './issue.ts';
import { goName } from './subject.ts';

export function readCsrFile(path: string, warn: Warn): Profile {
  const source = parseDocument(readText(path), placeOf(path));
  if (source.value === null) throw new PkiError('INVALID_PROFILE', `${placeOf(path)}: is empty`);
  return parseProfile(asGoReads(source, profileSchema, 'INVALID_PROFILE', warn));
}

export function claimsOf(file: Profile, warn: Warn): Claims {
  // Hosts have cfssl's looser rules, and `crl_url` is no part of a request.
  const { subject, extensions, pathLength } = resolveIdentity({ ...file, hosts: [], crl_url: '' });
  if (file.ca?.pathlen === 0 && !file.ca.pathlenzero) {
    warn('"pathlen": 0 is no limit without "pathlenzero"');
  }
  const sans = hostSans(file.hosts, warn);
  return { subject, sans, extensions, pathLength, isCA: file.ca !== undefined };
}

/** A request in PEM. As in Go, an extension that is spelt out replaces the derived one. */
export function requestFor(
  claims: Claims,
  key: Signer,
  subject: Name = goName(claims.subject),
): Promise<string> {
  const spelt = new Set(claims.extensions.map(({ oid }) => oid));
  const derived = buildExtensions({ ...claims, usages: [] }).filter(
    ({ oid }) => !spelt.has(oid) && (claims.isCA || oid !== EXTENSION.basicConstraints),
  );
  return createRequest(subject, [...derived, ...claims.extensions], key);
}
