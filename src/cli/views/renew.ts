import type { SkippedCertificate } from '../../lifecycle/reissue/reissue.ts';
import type { RenewResult } from '../../operations/renew.ts';
import { groupBy } from '../../support/collections.ts';
import { formatDate } from '../../support/duration.ts';
import { count, shellWord } from '../../support/text.ts';
import { styled, type Terminal } from '../terminal.ts';
import { installStep, MOST_ROWS, restartSteps, showRows, showSteps } from './apply.ts';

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
    // In the middle of a rotation, files may catch up with it and get no new certificate.
    showRows(
      rows.length > 0 ? rows : files.map(({ path, reason }) => [path, reason]),
      terminal,
      verbose,
    );
    terminal.line();
    const what = `${count(renewed.length, 'certificate')} in ${count(files.length, 'file')}`;
    terminal.line(
      styled('bold', dryRun ? `Would renew ${what}. Nothing was written.` : `Renewed ${what}.`),
    );
    if (!dryRun) terminal.line(`To take it back: pki undo ${shellWord(result.root)}`);
  } else {
    terminal.line(skipped.length > 0 ? 'Nothing was renewed.' : 'Nothing to renew.');
  }
  showSkipped(skipped, terminal, verbose);
  showSteps(stepsOf(result), terminal);
  const cutShort = renewed.filter((certificate) => certificate.cutShort);
  if (cutShort[0]) {
    const some = count(cutShort.length, 'certificate ends', 'certificates end');
    terminal.warn(`${some} early, with the CA, on ${formatDate(cutShort[0].notAfter)}`);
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

function stepsOf({
  renewed,
  install,
  restarts,
  handOut,
  resources,
  clusterInfo,
  deadline,
  dir,
}: RenewResult): string[][] {
  const by = (date: string): string =>
    new Date(date) < new Date() ? 'now' : `by ${formatDate(date)}`;
  const steps = [
    ...(install.length > 0 ? [installStep(install, dir!, `, ${by(deadline!)}`)] : []),
    ...restartSteps(restarts, (needed) => ` ${by(needed.map((restart) => restart.by).sort()[0]!)}`),
  ];
  if (resources) {
    steps.push([
      `Apply the Secrets, and restart their pods, ${by(deadline!)}:`,
      `  kubectl apply -f ${shellWord(`${dir}/resources`)}`,
    ]);
  }
  if (clusterInfo)
    steps.push([
      'Publish the CA for nodes that join:',
      `  kubectl apply -f ${shellWord(clusterInfo)}`,
    ]);
  if (handOut.length > 0) {
    steps.push([
      `Hand these out, and restart what reads them, ${by(deadline!)}:`,
      ...handOut.slice(0, MOST_ROWS).map((path) => `  ${path}`),
      ...(handOut.length > MOST_ROWS ? ['  ... and more; --json lists all'] : []),
    ]);
  }
  const caEnds = renewed.filter(({ isCA }) => isCA).map(({ replaces }) => replaces.notAfter);
  if (caEnds.length > 0) {
    steps.push([
      `Replace the old CA wherever else it is trusted, ${by(caEnds.sort()[0]!)}:`,
      '  on other nodes, in kubeconfigs, in cluster-info and in caBundles;',
      '  then restart the pods that call the API server',
    ]);
  }
  return steps;
}
