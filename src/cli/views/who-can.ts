import { describeSubject } from '../../access/subjects.ts';
import type { AllowedSubject, CoveredCredential, WhoCanResult } from '../../operations/who-can.ts';
import { groupBy } from '../../support/collections.ts';
import { abridge } from '../../support/text.ts';
import { styled, type Terminal } from '../terminal.ts';
import { describeRequest, showHints } from './access.ts';

const CREDENTIALS_A_SUBJECT = 10;

export function showWhoCan(result: WhoCanResult, terminal: Terminal, verbose: boolean): void {
  const { request, subjects, credentials, warnings } = result;
  for (const warning of warnings) terminal.warn(warning);
  const covered = groupBy(credentials ?? [], ({ subject }) => describeSubject(subject));
  const showCovered = (some: AllowedSubject[]): void => {
    const own = some.flatMap((subject) => covered.get(describeSubject(subject)) ?? []);
    const shown = verbose ? own : own.slice(0, CREDENTIALS_A_SUBJECT);
    terminal.table(shown.map(credentialRow), '    ');
    if (shown.length < own.length)
      terminal.line(`    and ${own.length - shown.length} more (--verbose)`);
  };

  terminal.line(styled('bold', `Who can ${describeRequest(request)}`));
  for (const subject of subjects.filter(({ answer }) => answer === 'yes')) {
    terminal.line();
    terminal.line(styled('green', describeSubject(subject)));
    for (const { reason, place } of subject.grants) {
      terminal.paragraph(verbose && place ? `${reason} (${place})` : reason, '  ');
    }
    showCovered([subject]);
  }

  const doubtful = subjects.filter(({ answer }) => answer === 'unknown');
  for (const [reason, same] of groupBy(doubtful, ({ grants }) => grants[0]!.reason)) {
    terminal.line();
    const names = abridge(same.map(describeSubject), verbose ? Infinity : 8);
    terminal.paragraph(`Unknown: ${names}`);
    terminal.paragraph(reason, '  ');
    showCovered(same);
  }
  showHints(
    doubtful.flatMap(({ grants }) => grants),
    terminal,
  );
  if (!credentials) terminal.hint('--dir would add the credentials that these cover');
}

function credentialRow({ method, path, username, expires, state }: CoveredCredential): string[] {
  const end = expires ? `until ${expires.slice(0, 10)}` : 'never expires';
  const isNamedByPath = method === 'certificate' && path;
  return [
    isNamedByPath ? path : [username, path].filter(Boolean).join(' in '),
    state === 'current' ? end : `${state}, but works ${end}`,
  ];
}
