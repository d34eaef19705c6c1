import type { SkippedCertificate } from '../../lifecycle/reissue/reissue.ts';
import type { RenewResult } from '../../operations/renew.ts';
import { groupBy } from '../../support/collections.ts';
import { pkiCommand } from '../../support/command-line.ts';
import { formatDate } from '../../support/duration.ts';
import { count } from '../../support/text.ts';
import { currentLocation } from '../../support/wording.ts';
import { styled, type Terminal } from '../terminal.ts';
import { showRows } from './apply.ts';
import { showRollout } from './rollout.ts';

/** What was renewed and until when, what was not and why, then what to restart. */
export function showRenewed(result: RenewResult, terminal: Terminal, verbose: boolean): void {
  const { renewed, skipped, files, dryRun } = result;
  if (files.length > 0) {
    const rows = renewed.map(({ path, notAfter, isCA, rekeyed, action, copies }) => {
      const remarks = [
        isCA && 'CA',
        action === 'refreshed' && 'was stale',
        rekeyed && 'new key',
        copies > 1 && `${copies} copies`,
      ];
      return [
        `until ${notAfter.slice(0, 10)}`,
        path,
        styled('dim', remarks.filter(Boolean).join(', ')),
      ];
    });
    // During a rotation, files may be updated to match its stage without getting a new certificate.
    showRows(
      rows.length > 0 ? rows : files.map(({ path, reason }) => [path, reason]),
      terminal,
      verbose,
    );
    terminal.line();
    const counts = `${count(renewed.length, 'certificate')} in ${count(files.length, 'file')}`;
    terminal.line(
      styled('bold', dryRun ? `Would renew ${counts}. Nothing was written.` : `Renewed ${counts}.`),
    );
    if (!dryRun)
      terminal.line(
        `To take it back: ${pkiCommand({ paths: [result.root], stateDir: currentLocation().stateDir }, 'undo')}`,
      );
  } else {
    terminal.line(skipped.length > 0 ? 'Nothing was renewed.' : 'Nothing to renew.');
  }
  showSkipped(skipped, terminal, verbose);
  showRollout(result.rollout, terminal, verbose);
  const cutShort = renewed.filter((certificate) => certificate.cutShort);
  if (cutShort[0]) {
    const certificatesEnd = count(cutShort.length, 'certificate ends', 'certificates end');
    terminal.warn(`${certificatesEnd} early, with the CA, on ${formatDate(cutShort[0].notAfter)}`);
  }
  for (const note of result.notes) terminal.warn(note);
}

function showSkipped(skipped: SkippedCertificate[], terminal: Terminal, verbose: boolean): void {
  for (const [reason, group] of groupBy(skipped, ({ reason }) => reason)) {
    terminal.line();
    terminal.paragraph(reason, 'Not renewed: ');
    const rows = group.map(({ path, notAfter }) => [
      path,
      notAfter ? `ends ${formatDate(notAfter)}` : '',
    ]);
    showRows(rows, terminal, verbose, { indent: '  ' });
    if (group[0]!.fix) terminal.paragraph(group[0]!.fix, '  Next: ');
  }
}
