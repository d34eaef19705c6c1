import { describeSubject } from '../../access/subjects.ts';
import type { AllowedSubject, CoveredCredential, WhoCanResult } from '../../operations/who-can.ts';
import { groupBy } from '../../support/collections.ts';
import { abridge } from '../../support/text.ts';
import { styled, type Terminal } from '../terminal.ts';
import { describeRequest, showBuiltInVersion, showHints } from './access.ts';

const MAX_CREDENTIALS_PER_SUBJECT = 10;

export function showWhoCan(result: WhoCanResult, terminal: Terminal, verbose: boolean): void {
  const { request, subjects, credentials, warnings } = result;
  for (const warning of warnings) terminal.warn(warning);
  const credentialsBySubject = groupBy(credentials ?? [], ({ subject }) =>
    describeSubject(subject),
  );
  const showCredentials = (allowedSubjects: AllowedSubject[]): void => {
    const matching = allowedSubjects.flatMap(
      (subject) => credentialsBySubject.get(describeSubject(subject)) ?? [],
    );
    const listed = verbose ? matching : matching.slice(0, MAX_CREDENTIALS_PER_SUBJECT);
    terminal.table(listed.map(credentialRow), '    ');
    if (listed.length < matching.length)
      terminal.line(`    and ${matching.length - listed.length} more (--verbose)`);
  };

  terminal.line(styled('bold', `Who can ${describeRequest(request)}`));
  for (const subject of subjects.filter(({ answer }) => answer === 'yes')) {
    terminal.line();
    terminal.line(styled('green', describeSubject(subject)));
    for (const { reason, place } of subject.grants) {
      terminal.paragraph(verbose && place ? `${reason} (${place})` : reason, '  ');
    }
    showCredentials([subject]);
  }

  const unknownSubjects = subjects.filter(({ answer }) => answer === 'unknown');
  for (const [reason, group] of groupBy(unknownSubjects, ({ grants }) => grants[0]!.reason)) {
    terminal.line();
    const names = abridge(group.map(describeSubject), verbose ? Infinity : 8);
    terminal.paragraph(`Unknown: ${names}`);
    terminal.paragraph(reason, '  ');
    showCredentials(group);
  }
  showBuiltInVersion(result.builtInVersion, terminal);
  showHints(
    unknownSubjects.flatMap(({ grants }) => grants),
    terminal,
  );
  if (!credentials) terminal.hint('--dir would add the credentials that these cover');
}

function credentialRow({ method, path, username, expires, state }: CoveredCredential): string[] {
  const validity = expires ? `until ${expires.slice(0, 10)}` : 'never expires';
  const isNamedByPath = method === 'certificate' && path;
  return [
    isNamedByPath ? path : [username, path].filter(Boolean).join(' in '),
    state === 'current' ? validity : `${state}, but works ${validity}`,
  ];
}
