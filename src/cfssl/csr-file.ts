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
import { inputDisplayName, type Warn } from './call.ts';
import { dropIgnoredFields } from './go-json.ts';
import { hostSans } from './hosts.ts';
import type { RequestedFields } from './issue.ts';
import { buildGoName } from './subject.ts';

export function readCsrFile(path: string, warn: Warn): Profile {
  const source = parseDocument(readText(path), inputDisplayName(path));
  if (source.value === null)
    throw new PkiError('INVALID_PROFILE', `${inputDisplayName(path)}: is empty`);
  return parseProfile(dropIgnoredFields(source, profileSchema, 'INVALID_PROFILE', warn));
}

export function fieldsFromCsrFile(file: Profile, warn: Warn): RequestedFields {
  // Hosts are parsed below by cfssl's looser rules, and a request has no `crl_url`.
  const { subject, extensions, pathLength } = resolveIdentity({ ...file, hosts: [], crl_url: '' });
  if (file.ca?.pathlen === 0 && !file.ca.pathlenzero) {
    warn('"pathlen": 0 is no limit without "pathlenzero"');
  }
  const sans = hostSans(file.hosts, warn);
  return { subject, sans, extensions, pathLength, isCA: file.ca !== undefined };
}

/** As in Go, an explicit extension replaces the one derived from the other fields. */
export function createRequestPem(
  requested: RequestedFields,
  key: Signer,
  subject: Name = buildGoName(requested.subject),
): Promise<string> {
  const explicitOids = new Set(requested.extensions.map(({ oid }) => oid));
  const derived = buildExtensions({ ...requested, usages: [] }).filter(
    ({ oid }) => !explicitOids.has(oid) && (requested.isCA || oid !== EXTENSION.basicConstraints),
  );
  return createRequest(subject, [...derived, ...requested.extensions], key);
}
