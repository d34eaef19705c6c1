import { serialMatcher } from '../inventory/lookup.ts';
import { type CertificateCopy, mainCopy } from '../inventory/model.ts';
import { certificateRoles } from '../inventory/roles.ts';
import type { CredentialRole } from '../kubernetes/credentials.ts';
import { unique } from '../support/collections.ts';
import { formatDate } from '../support/duration.ts';
import { PkiError } from '../support/errors.ts';
import { option } from '../support/wording.ts';
import type { Certificate, CertificateSummary } from '../x509/certificate.ts';
import { examine, toFinding } from './examine.ts';
import { applyFix, reissueFix, normalizeHost } from './fixes.ts';
import { coversHost } from './hosts.ts';
import type { Fault, Finding } from './rule.ts';
import { RULES } from './rules/index.ts';
import { findClusterFolder, type DoctorContext } from './context.ts';
import { adviceFor, type Symptom, SYMPTOMS } from './symptoms.ts';
import { certificateLabel } from './labels.ts';
import { ETCD_PEER_PORT, ETCD_PORT, KUBELET_PORT } from '../kubernetes/ports.ts';

/** This is far more than a log line and the lines around it. */
export const MAX_ERROR_LENGTH = 64 * 1024;
/** The rule of a finding that rests on the pasted text, and not on the files alone. */
const PASTED_ERROR = 'pasted-error';

export interface Explanation {
  symptom: string;
  meaning: string;
  /** The next step, if nothing in the files accounts for the error. */
  advice?: string;
}

export interface PastedError {
  symptom: Symptom;
  text: string;
}

/** The text is never quoted back: a log line may hold a token. */
export function recognize(pasted: string): PastedError {
  if (pasted.length > MAX_ERROR_LENGTH)
    throw new PkiError(
      'INPUT_TOO_LARGE',
      `${option('error')}: over the limit of ${MAX_ERROR_LENGTH >> 10} KiB`,
    );
  // Logs escape their quotes, and terminals and chats wrap lines.
  const text = pasted.replaceAll('\\"', '"').replace(/[‘’]/g, "'").replace(/\s+/g, ' ');
  const symptom = SYMPTOMS.find(({ pattern }) => pattern.test(text));
  if (symptom) return { symptom, text };
  throw new PkiError(
    'UNRECOGNIZED_INPUT',
    `${option('error')}: not a known certificate or credential error`,
    {
      hint: `paste the whole line; or leave ${option('error')} out, to run every check`,
    },
  );
}

/** The findings that would cause the error, those about a certificate that it names first. */
export async function explain(
  context: DoctorContext,
  { symptom, text }: PastedError,
  all: Finding[],
): Promise<{ error: Explanation; findings: Finding[] }> {
  const matching = all.filter(
    ({ rule }) => symptom.rules.includes(rule) || rule === 'live-differs',
  );
  // Another fault in the same file may have hidden the one that is asked about.
  const own = RULES.filter(({ id }) => symptom.rules.includes(id));
  const isHidden = context.filesWithErrors.size > 0 && matching.length === 0;
  const possible = isHidden
    ? await examine({ ...context, filesWithErrors: new Set() }, own)
    : matching;
  const host = symptom.id === 'wrong-name' ? dialledHost(text) : undefined;
  const findings = host
    ? findingsForHost(context, text, host, possible)
    : findingsForCertificate(context, { symptom, text }, possible);
  const advice = findings.length === 0 ? adviceFor(symptom) : undefined;
  return { error: { symptom: symptom.id, meaning: symptom.meaning, advice }, findings };
}

const asFindings = (context: DoctorContext, faults: Fault[]): Finding[] =>
  faults.map((fault) => toFinding(context, PASTED_ERROR, fault));

function findingsForHost(
  context: DoctorContext,
  text: string,
  host: string,
  possible: Finding[],
): Finding[] {
  const known = possible.filter(({ message }) => message.includes(` ${host} (`));
  if (known.length > 0) return known;
  const traced = asFindings(context, missingHostFaults(context, text, host));
  return traced.length > 0 ? traced : possible;
}

function findingsForCertificate(
  context: DoctorContext,
  { symptom, text }: PastedError,
  possible: Finding[],
): Finding[] {
  const matches = matcherFromError(text) ?? (() => false);
  const named = context.certificates.filter(({ certificate }) => matches(certificate));
  const paths = new Set(named.flatMap(({ found }) => found.copies.map(({ file }) => file.path)));
  const certain = possible.filter(({ path }) => paths.has(path) || text.includes(path));
  if (certain.length > 0) return certain;
  const errors = possible.filter(({ severity }) => severity === 'error');
  if (errors.length > 0) return errors;
  // All certificates from one run share a date, so reporting one of them is enough.
  const traced = named[0]
    ? [validCertificateFault(named[0], symptom)]
    : replacedCertificateFaults(context, matches).slice(0, 5);
  return [...asFindings(context, traced), ...possible];
}

type CertificateMatcher = (certificate: CertificateFacts) => boolean;
type CertificateFacts = Pick<
  Certificate | CertificateSummary,
  'serial' | 'sha256' | 'notBefore' | 'notAfter'
>;

/**
 * Matches the certificate that the error names, by its serial number or its start or expiry time.
 */
function matcherFromError(text: string): CertificateMatcher | undefined {
  const serial = /\b(?:SN=|serial(?: number)?[=: ] ?)((?:0x)?[\da-f]{2}[\da-f:]{0,120})\b/i.exec(
    text,
  )?.[1];
  if (serial) return serialMatcher(serial);
  const [, side, time] =
    /(is after|is before|is expired:) (\d{4}-\d\d-\d\d[T ][\d:]{8}(?:Z| ?[+-]\d\d:?\d\d))/.exec(
      text,
    ) ?? [];
  if (!time) return undefined;
  const field = side === 'is before' ? 'notBefore' : 'notAfter';
  return (certificate) => +new Date(certificate[field]) === +new Date(time);
}

function validCertificateFault({ certificate, file }: CertificateCopy, symptom: Symptom): Fault {
  const isAboutDates = symptom.id === 'expired' || symptom.id === 'not-yet-valid';
  return {
    severity: 'warning',
    at: file,
    message: `the error is about ${certificateLabel(certificate)}, which is ${isAboutDates ? 'valid by this clock' : 'sound by these files'}`,
    fix: isAboutDates
      ? 'set the clock of the machine that logged it: timedatectl set-ntp true'
      : adviceFor(symptom),
  };
}

/** A certificate that we issued, and that is no longer in the files. */
function replacedCertificateFaults(
  { record }: DoctorContext,
  matches: CertificateMatcher,
): Fault[] {
  return [...record.values()].flatMap(({ certificate, state, when }) => {
    if (!certificate || !matches(certificate)) return [];
    const outcome =
      state === 'current' ? 'is not among these files' : `was ${state} on ${formatDate(when)}`;
    return {
      severity: 'error',
      at: certificate.path ?? certificate.subject,
      message: `the error is about a certificate for "${certificate.subject}" that ${outcome}`,
      fix: 'install the current files where it is still used, and restart what reads them',
    } as const;
  });
}

function dialledHost(text: string): string | undefined {
  const patterns = [
    /certificate is valid for .*?, not (\S+)/,
    /wanted to match (\S+)/,
    /cannot validate certificate for (\S+)/,
    /"([^" ]+)" does not match any of DNSNames/,
    /(?:Host|IP): (\S+) is not in the cert/,
    /not valid for '([^' ]+)'/,
    /https:\/\/(\[[^\] ]+\]|[^/:" ]+)/,
  ];
  const host = patterns.map((pattern) => pattern.exec(text)?.[1]).find(Boolean);
  return host && normalizeHost(host.slice(0, 300).replace(/^["']|["'),;.]+$/g, ''));
}

/** Go lists the names that the certificate does have, which picks it out among the servers. */
function missingHostFaults(context: DoctorContext, text: string, host: string): Fault[] {
  const listed = /certificate is valid for (.*?), not /.exec(text)?.[1]?.split(', ') ?? [];
  const roleByPort = {
    [`:${ETCD_PORT}`]: 'etcd-server',
    [`:${ETCD_PEER_PORT}`]: 'etcd-peer',
    [`:${KUBELET_PORT}`]: 'kubelet-server',
  };
  const role = /DNSNames/.test(text)
    ? 'etcd-peer'
    : (Object.entries(roleByPort).find(([port]) => text.includes(port))?.[1] ?? 'apiserver');
  const servers = context.certificates.filter(({ certificate }) =>
    listed.length > 0 ? listed.every((name) => coversHost(certificate, name)) : !certificate.isCA,
  );
  const inRole = servers.filter(({ found }) =>
    certificateRoles(found).includes(role as CredentialRole),
  );
  const isExact = ({ certificate: { sans } }: CertificateCopy): boolean =>
    ['dns', 'ip'].some((type) => sans.filter((san) => san.type === type).length === listed.length);
  const suspects = listed.length > 0 ? servers.filter(isExact) : inRole.length < 10 ? inRole : [];
  const likeliest = suspects.filter((copy) => inRole.includes(copy));
  return unique(likeliest.length > 0 ? likeliest : suspects).flatMap((copy): Fault[] => {
    if (coversHost(copy.certificate, host)) return [];
    const folder = findClusterFolder(context, copy.file);
    const where = certificateRoles(copy.found).includes('apiserver')
      ? 'extraSANs'
      : "the node's extraSANs";
    return [
      {
        severity: 'error',
        at: mainCopy(copy.found).file,
        message: `is not valid for ${host}`,
        fix: folder
          ? `add ${host} to ${where} in cluster.yaml, then run: ${applyFix(folder).run}`
          : reissueFix(context, copy, { addSans: [host] }),
      },
    ];
  });
}
