import { dirname } from 'node:path';
import type { CertificateStatus } from '../../inspect/certificate-status.ts';
import { type ExpiryState, dueDate } from '../../inventory/expiry.ts';
import type { RotationInProgress } from '../../lifecycle/rotate/in-progress.ts';
import type { StatusReport } from '../../operations/status/status.ts';
import { groupBy } from '../../support/collections.ts';
import { formatDate, formatDuration, YEAR } from '../../support/duration.ts';
import { count } from '../../support/text.ts';
import { suggest } from '../../support/wording.ts';
import { type Span, type Style, styled, type Terminal } from '../terminal.ts';
import { heading } from './cells.ts';

const MAX_FULL_TABLE_ROWS = 60;
const MAX_URGENT_ROWS = 15;
const BAR_CELLS = 10;
const STYLES: Record<ExpiryState, Style> = {
  valid: 'green',
  due: 'yellow',
  expired: 'red',
  'not-yet-valid': 'red',
};

export function showStatus(
  report: StatusReport,
  { verbose, within }: { verbose: boolean; within: string | undefined },
  terminal: Terminal,
): void {
  const { certificates } = report;
  if (certificates.length === 0) return;
  const now = Date.parse(report.now);
  const failing = certificates.filter(({ state }) => state !== 'valid');
  if (verbose || certificates.length <= MAX_FULL_TABLE_ROWS)
    showTable(certificates, now, verbose, terminal);
  else {
    showSummary(certificates, now, terminal);
    if (failing.length > 0) showUrgent(failing, now, terminal);
  }

  terminal.line();
  showOutcome(report, failing, within, terminal);
}

function showOutcome(
  report: StatusReport,
  failing: CertificateStatus[],
  within: string | undefined,
  terminal: Terminal,
): void {
  const { certificates, counts, superseded } = report;
  const totals = Object.entries(counts).flatMap(([state, total]) =>
    total ? `${total} ${state.replaceAll('-', ' ')}` : [],
  );
  terminal.line(`${count(certificates.length, 'certificate')}: ${totals.join(', ')}.`);
  if (superseded > 0) terminal.line(`Left out: ${superseded} that a kubelet has since replaced.`);
  if (certificates.some(({ limitedBy }) => limitedBy))
    terminal.line("* Its issuer ends first; the date is the issuer's.");
  for (const rotation of report.rotations) showRotation(rotation, terminal);
  const replacingCAs = report.rotations.some(({ kind }) => kind === 'ca');
  const renewable = failing.filter(({ state, isCA, selfRotating }) =>
    state === 'due' ? !selfRotating && !(isCA && replacingCAs) : state === 'expired',
  );
  if (renewable.length > 0)
    terminal.line(`Next: ${suggestRenewal(renewable, new Date(report.now), within)}`);
  if (counts['not-yet-valid'] > 0)
    terminal.line(`Check this machine's clock: it says ${formatDate(report.now)}.`);
}

function suggestRenewal(
  renewable: CertificateStatus[],
  now: Date,
  within: string | undefined,
): string {
  // Only --within makes these due, so a plain renew would skip them.
  const isDueOnlyByWithin = ({
    notBefore,
    expires,
    isCA,
    limitedBy,
  }: CertificateStatus): boolean => {
    const notAfter = new Date(expires);
    // A leaf's start may be backdated, so count a year of its life at most.
    const start = Math.max(Date.parse(notBefore), isCA ? 0 : +notAfter - YEAR);
    return !limitedBy && now < dueDate({ notBefore: new Date(start), notAfter, isCA });
  };
  const includeCA = renewable.some(({ isCA }) => isCA) ? ['--include-ca'] : [];
  const sameWithin =
    within !== undefined && renewable.some(isDueOnlyByWithin) ? ['--within', within] : [];
  return suggest('renew', ...includeCA, ...sameWithin);
}

function showUrgent(failing: CertificateStatus[], now: number, terminal: Terminal): void {
  terminal.line();
  showTable(failing.slice(0, MAX_URGENT_ROWS), now, false, terminal);
  if (failing.length > MAX_URGENT_ROWS)
    terminal.line(`and ${failing.length - MAX_URGENT_ROWS} more (--verbose lists all)`);
}

function showRotation(
  { kind, stage, since, authorities, hasRollout, next }: RotationInProgress,
  terminal: Terminal,
): void {
  const subject = kind === 'sa' ? 'service-account key' : `CA (${authorities.join(', ')})`;
  terminal.line(styled('yellow', `Rotation in progress: ${subject}`));
  terminal.line(
    `  Stage "${stage}" since ${formatDate(since)}.${hasRollout ? ' To see its roll-out:' : ''}`,
  );
  if (hasRollout) terminal.line(`  ${suggest(`rotate ${kind} show`)}`);
  terminal.line(
    hasRollout ? '  Once that is done:' : '  Once every node has its files, and has restarted:',
  );
  terminal.line(`  ${next}`);
}

function showTable(
  certificates: CertificateStatus[],
  now: number,
  verbose: boolean,
  terminal: Terminal,
): void {
  const folder = commonFolder(
    certificates.flatMap(({ path, copies }) => (verbose ? copies.map((copy) => copy.path) : path)),
  );
  if (folder) terminal.line(`In ${folder}`);
  const byFile = groupBy(certificates, ({ path }) => path);
  const rows = certificates.flatMap((certificate): Span[][] => {
    const { state, expires, limitedBy, path, copies } = certificate;
    const name = [
      path.slice(folder.length),
      certificateNote(certificate, byFile.get(path)!.length > 1),
    ]
      .filter(Boolean)
      .join(' ');
    const others = verbose ? copies.filter((copy) => copy.path !== path) : [];
    return [
      [
        styled(STYLES[state], state),
        timeLeft(expires, now),
        expires.slice(0, 10) + (limitedBy ? '*' : ''),
        lifetimeBar(certificate, now),
        name,
      ],
      ...others.map((copy) => [
        '',
        '',
        '',
        '',
        styled('dim', `  also ${copy.path.slice(folder.length)}`),
      ]),
    ];
  });
  terminal.table([heading('STATE', 'LEFT', 'EXPIRES', 'LIFE USED', 'CERTIFICATE'), ...rows]);
}

/** Adds what the path does not show, such as `(CA)`. */
function certificateNote(
  { isCA, user, selfRotating }: CertificateStatus,
  sharesFile: boolean,
): string {
  const notes = [isCA && 'CA', sharesFile && user, selfRotating && 'self-rotating'].filter(Boolean);
  return notes.length > 0 ? `(${notes.join(' ')})` : '';
}

function showSummary(certificates: CertificateStatus[], now: number, terminal: Terminal): void {
  const groups = groupBy(certificates, ({ isCA, authorities, roles }) =>
    isCA ? `${authorities.join('+')} CA`.trim() : roles.join('+'),
  );
  // Sort by the day shown and then by name, because the order of issue within a day means nothing.
  const sortKey = ([role, [first]]: [string, CertificateStatus[]]): string =>
    first!.expires.slice(0, 10) + role;
  const sorted = [...groups].sort((a, b) => (sortKey(a) < sortKey(b) ? -1 : 1));
  const rows = sorted.map(([role, members]): Span[] => {
    const countCell = (...states: ExpiryState[]): Span => {
      const total = members.filter(({ state }) => states.includes(state)).length;
      return total ? styled(STYLES[states[0]!], String(total)) : '-';
    };
    const { expires } = members[0]!;
    return [
      role,
      countCell('valid'),
      countCell('due'),
      countCell('expired', 'not-yet-valid'),
      `${expires.slice(0, 10)} (${timeLeft(expires, now)})`,
    ];
  });
  terminal.table([heading('ROLE', 'VALID', 'DUE', 'INVALID', 'FIRST TO EXPIRE'), ...rows]);
}

/** The certificates that a search found, each with all that is known of it. */
export function showMatches({ certificates, now }: StatusReport, terminal: Terminal): void {
  if (certificates.length === 0)
    terminal.stderrLine('No certificate in the files or the issuance record matches.');
  certificates.forEach(
    ({ subject, issuer, serial, sha256, state, expires, copies, path, record }, i) => {
      if (i > 0) terminal.line();
      const files = copies.map((copy) => (copy.field ? `${copy.path} (${copy.field})` : copy.path));
      terminal.line(styled('bold', subject));
      terminal.table(
        [
          ['State', styled(STYLES[state], state)],
          ['Expires', `${formatDate(expires)} (${timeLeft(expires, Date.parse(now))})`],
          ['Issuer', issuer],
          ['Serial', serial],
          ['SHA-256', sha256],
          ...(record ? [['Record', `${record.state} since ${formatDate(record.when)}`]] : []),
          ...(files.length > 0 ? files : [`none now; it was issued for ${path}`]).map(
            (place, row) => [row ? '' : 'File', place],
          ),
        ],
        '  ',
      );
    },
  );
}

function timeLeft(expires: string, now: number): string {
  const left = Date.parse(expires) - now;
  return `${left < 0 ? '-' : ''}${formatDuration(left)}`;
}

function lifetimeBar({ notBefore, expires, state }: CertificateStatus, now: number): Span {
  const [start, end] = [Date.parse(notBefore), Date.parse(expires)];
  const used = now >= end ? 1 : Math.max(0, now - start) / Math.max(1, end - start);
  return styled(STYLES[state], '#'.repeat(Math.round(used * BAR_CELLS)).padEnd(BAR_CELLS, '-'));
}

/** Returns the folder that all paths share, with a final slash, or `''` if they share none. */
function commonFolder(paths: string[]): string {
  let folder = dirname(paths[0]!);
  for (const path of paths) {
    while (dirname(folder) !== folder && !path.startsWith(`${folder}/`)) folder = dirname(folder);
  }
  return dirname(folder) === folder ? '' : `${folder}/`;
}
