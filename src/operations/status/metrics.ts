import type { CertificateStatus } from '../../inspect/certificate-status.ts';
import { SECOND } from '../../support/duration.ts';
import { printable } from '../../support/text.ts';
import type { StatusReport } from './status.ts';

const unixSeconds = (time: string): number => Date.parse(time) / SECOND;

/** A status report in Prometheus's text format, as node_exporter's textfile collector reads it. */
export function statusMetrics(report: StatusReport): string {
  const labels = report.certificates.map(formatLabels);
  const gauge = (name: string, help: string, samples: [labels: string, value: number][]): string =>
    `# HELP pki_${name} ${help}\n# TYPE pki_${name} gauge\n` +
    samples.map(([set, value]) => `pki_${name}${set} ${value}\n`).join('');
  const dateGauge = (name: string, help: string, key: 'notBefore' | 'dueAt' | 'expires'): string =>
    gauge(
      `certificate_${name}_timestamp_seconds`,
      help,
      report.certificates.map((certificate, i) => [labels[i]!, unixSeconds(certificate[key])]),
    );
  const states = Object.entries(report.counts).map(([state, total]): [string, number] => [
    `{state="${state}"}`,
    total,
  ]);
  return [
    dateGauge('not_before', 'When the certificate starts to be valid.', 'notBefore'),
    dateGauge('due', 'When the certificate is due for renewal.', 'dueAt'),
    dateGauge('expiry', "When the certificate stops working: its chain's earliest end.", 'expires'),
    gauge('certificates', 'Distinct certificates in each state.', states),
    gauge('file_problems', 'Files that may hold a certificate and could not be read.', [
      ['', report.problems.length],
    ]),
    gauge('unfinished_changes', 'Changes under way or interrupted.', [
      ['', report.unfinished.length],
    ]),
    gauge('rotations', 'Rotations that have started and not finished.', [
      ['', report.rotations.length],
    ]),
    gauge('status_timestamp_seconds', 'When these figures were taken.', [
      ['', unixSeconds(report.now)],
    ]),
  ].join('');
}

function formatLabels({
  path,
  subject,
  isCA,
  roles,
  authorities,
  selfRotating,
  sha256,
}: CertificateStatus): string {
  // Two certificates in one bundle may differ in nothing but their fingerprints.
  const labels = {
    path,
    subject,
    type: isCA ? 'ca' : 'leaf',
    role: (isCA ? authorities : roles).join(),
    self_rotating: String(selfRotating),
    fingerprint: sha256.slice(0, 16),
  };
  const pairs = Object.entries(labels).map(
    ([name, value]) => `${name}="${printable(value).replace(/["\\]/g, '\\$&')}"`,
  );
  return `{${pairs.join()}}`;
}
