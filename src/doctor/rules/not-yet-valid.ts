import { pkiCommand } from '../../support/command-line.ts';
import { formatDate, formatDuration } from '../../support/duration.ts';
import { count } from '../../support/text.ts';
import type { Rule } from '../rule.ts';
import { certificateLabel, prefixWithEntry } from '../labels.ts';

export const notYetValid: Rule = {
  id: 'not-yet-valid',
  reason: 'Either this clock is behind, or the one that issued the certificate was ahead.',
  *check(context) {
    const early = context.certificates.filter(
      ({ certificate }) => certificate.notBefore > context.now,
    );
    const [first, ...others] = early.sort(
      (a, b) => +b.certificate.notBefore - +a.certificate.notBefore,
    );
    if (!first) return;
    const { notBefore } = first.certificate;
    const start = `${formatDate(notBefore)}, in ${formatDuration(+notBefore - +context.now)}`;
    const othersNote = others.length > 0 ? `; ${count(others.length, 'other')} must wait too` : '';
    const flags = early.some(({ certificate }) => certificate.isCA) ? ['--include-ca'] : [];
    yield {
      severity: 'error',
      at: first.file,
      affects: others.map(({ file }) => file),
      message: prefixWithEntry(
        first.container,
        `${certificateLabel(first.certificate)} is valid only from ${start}${othersNote}`,
      ),
      fix: `set the clock (timedatectl set-ntp true); if it is right, run: ${pkiCommand(context, 'renew', ...flags)}`,
    };
  },
};
