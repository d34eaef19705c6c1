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

export function identity({ user, groups }: { user: string | undefined; groups: string[] }): Fact[] {
  return [['User', user], ['Groups', groups], mastersWarning(groups)];
}

export function mastersWarning(groups: string[]): Fact {
  const text = 'system:masters may do anything, and no RBAC rule can take that back';
  return ['WARNING', groups.includes('system:masters') && styled('red', text)];
}

export function expiry(end: string | undefined, now: Date, isDue: boolean = false): Fact {
  if (end === undefined) return ['Expires', 'never'];
  const left = Date.parse(end) - now.getTime();
  if (left < 0)
    return ['Expires', styled('red', `${formatDate(end)}: EXPIRED ${formatDuration(left)} ago`)];
  const text = `${formatDate(end)}, in ${formatDuration(left)}`;
  return ['Expires', isDue ? styled('yellow', `${text}: due for renewal`) : text];
}

export function start(begins: string | undefined, now: Date): Fact {
  return [
    'Starts',
    begins !== undefined &&
      new Date(begins) > now &&
      styled('red', `${formatDate(begins)}: NOT YET VALID`),
  ];
}

export function extensionFacts({ extensions = [] }: Pick<CertificateItem, 'extensions'>): Fact[] {
  return extensions.flatMap(({ name, critical, value }): Fact[] => [
    ['Extension', critical ? `${name} (critical)` : name],
    ['', value.split(', ').filter(Boolean)],
  ]);
}
