import { SEVERITIES } from '../../doctor/examine.ts';
import type { Finding, Severity } from '../../doctor/rule.ts';
import type { DoctorReport } from '../../operations/doctor.ts';
import { groupBy } from '../../support/collections.ts';
import { abridge, count } from '../../support/text.ts';
import { type Style, styled, type Terminal } from '../terminal.ts';

const STYLES: Record<Severity, Style> = { error: 'red', warning: 'yellow', note: 'dim' };
const FIX_LABEL = styled('green', 'fix: ');
const MAX_ENTRIES_PER_RULE = 12;

export function showFindings(report: DoctorReport, verbose: boolean, terminal: Terminal): void {
  const { findings, reasons, error } = report;
  if (error) {
    terminal.paragraph(error.meaning);
    terminal.line();
  }
  for (const section of groupBy(findings, ({ severity, rule }) => `${severity} ${rule}`).values()) {
    const { severity, rule } = section[0]!;
    terminal.line(styled(STYLES[severity], `${severity}: `), styled('bold', rule));
    if (reasons[rule]) terminal.paragraph(reasons[rule], '  ');
    const entries = verbose ? section.map((finding) => [finding]) : groupAcrossNodes(section);
    const listed = verbose ? entries : entries.slice(0, MAX_ENTRIES_PER_RULE);
    for (const [index, entry] of listed.entries()) showEntry(entry, listed[index + 1], terminal);
    const more = entries.length - listed.length;
    if (more > 0) terminal.line(`  and ${more} more (--verbose lists them)`);
    terminal.line();
  }
  showSummary(report, terminal);
}

/** Groups findings so that the same fault on many nodes is one entry. */
function groupAcrossNodes(findings: Finding[]): Finding[][] {
  const seen = new Map<string, number>();
  // A node's second finding in one group is another fault, and so another entry.
  const entryKey = ({ group, node }: Finding): string => {
    const groupAndNode = `${group}\n${node}`;
    seen.set(groupAndNode, (seen.get(groupAndNode) ?? 0) + 1);
    return `${group}\n${seen.get(groupAndNode)}`;
  };
  return [...groupBy(findings, entryKey).values()];
}

/** Prints an entry. A message or fix that the entry `below` repeats is printed only there. */
function showEntry(entry: Finding[], below: Finding[] | undefined, terminal: Terminal): void {
  const [{ path, message, fix, runnable, next, restarts = [] }, ...others] = entry as [
    Finding,
    ...Finding[],
  ];
  terminal.line('  ', styled('bold', path));
  const following = below?.[0];
  const sharesFix = following?.fix === fix && following.next === next;
  const sharesAll =
    sharesFix && following.message === message && others.length + below!.length === 1;
  if (!sharesAll) terminal.paragraph(message, '    ');
  if (others.length > 0) {
    const nodes = abridge(
      others.map((other) => other.node ?? other.path),
      3,
    );
    const fixNote = others.some((other) => other.fix !== fix)
      ? "; --verbose gives each one's fix"
      : '';
    terminal.paragraph(
      `Likewise on ${count(others.length, 'more node')}: ${nodes}${fixNote}`,
      '    ',
    );
  }
  if (sharesFix) return;
  // A command stays on one line, to be copied.
  if (runnable || /: (pki|systemctl|sh -c) /.test(fix)) terminal.line('  ', FIX_LABEL, fix);
  else terminal.paragraph(fix, '  ', FIX_LABEL);
  if (next) terminal.paragraph(next, '  ', 'then: ');
  for (const { node, command } of restarts)
    terminal.line('        ', styled('dim', `${node}# `), command);
}

function showSummary({ findings, examined, error }: DoctorReport, terminal: Terminal): void {
  const scope = [
    count(examined.files, 'file'),
    count(examined.certificates, 'certificate'),
    ...(examined.endpoints > 0 ? [count(examined.endpoints, 'endpoint')] : []),
  ].join(', ');
  if (error?.advice) {
    if (examined.files > 0) terminal.paragraph(`Nothing here accounts for it (${scope}).`);
    return terminal.paragraph(`next: ${error.advice}`);
  }
  const counts = SEVERITIES.flatMap((severity) => {
    const amount = findings.filter((finding) => finding.severity === severity).length;
    return amount > 0 ? count(amount, severity) : [];
  });
  terminal.line(`${counts.join(', ') || 'Nothing is wrong'} (${scope}).`);
}
