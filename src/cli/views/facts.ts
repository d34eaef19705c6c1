import type { CertificateItem } from '../../inspect/items.ts';
import { formatDate, formatDuration } from '../../support/duration.ts';
import { type Span, styled } from '../terminal.ts';

/** A label and its value. Empty values are not shown. */
export type Fact = [label: string, value: Span | string[] | undefined | false];

export interface ViewOptions {
  now: Date;
  verbose: boolean;
}

export interface Card {
  title: string;
  facts: Fact[];
}

export function identityFacts({
  user,
  groups,
}: {
  user: string | undefined;
  groups: string[];
}): Fact[] {
  return [['User', user], ['Groups', groups], mastersWarning(groups)];
}

export function mastersWarning(groups: string[]): Fact {
  const text = 'system:masters may do anything, and no RBAC rule can take that back';
  return ['WARNING', groups.includes('system:masters') && styled('red', text)];
}

export function expiryFact(notAfter: string | undefined, now: Date, isDue: boolean = false): Fact {
  if (notAfter === undefined) return ['Expires', 'never'];
  const timeLeft = Date.parse(notAfter) - now.getTime();
  if (timeLeft < 0)
    return [
      'Expires',
      styled('red', `${formatDate(notAfter)}: EXPIRED ${formatDuration(timeLeft)} ago`),
    ];
  const text = `${formatDate(notAfter)}, in ${formatDuration(timeLeft)}`;
  return ['Expires', isDue ? styled('yellow', `${text}: due for renewal`) : text];
}

export function notYetValidFact(notBefore: string | undefined, now: Date): Fact {
  return [
    'Starts',
    notBefore !== undefined &&
      new Date(notBefore) > now &&
      styled('red', `${formatDate(notBefore)}: NOT YET VALID`),
  ];
}

export function extensionFacts({ extensions = [] }: Pick<CertificateItem, 'extensions'>): Fact[] {
  return extensions.flatMap(({ name, critical, value }): Fact[] => [
    ['Extension', critical ? `${name} (critical)` : name],
    ['', value.split(', ').filter(Boolean)],
  ]);
}
