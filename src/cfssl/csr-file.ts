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
  // Hosts are parsed below by cfssl's looser rules, and a request has no `crl_url`.
  const { subject, extensions, pathLength } = resolveIdentity({ ...file, hosts: [], crl_url: '' });
  if (file.ca?.pathlen === 0 && !file.ca.pathlenzero) {
    warn('"pathlen": 0 is no limit without "pathlenzero"');
  }
  const sans = hostSans(file.hosts, warn);
  return { subject, sans, extensions, pathLength, isCA: file.ca !== undefined };
}

/** As in Go, an explicit extension replaces the one derived from the other fields. */
export function requestFor(
  requested: Claims,
  key: Signer,
  subject: Name = goName(requested.subject),
): Promise<string> {
  const explicitOids = new Set(requested.extensions.map(({ oid }) => oid));
  const derived = buildExtensions({ ...requested, usages: [] }).filter(
    ({ oid }) => !explicitOids.has(oid) && (requested.isCA || oid !== EXTENSION.basicConstraints),
  );
  return createRequest(subject, [...derived, ...requested.extensions], key);
}
