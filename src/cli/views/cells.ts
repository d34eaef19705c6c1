import { MASTERS } from '../../access/model.ts';
import { type Span, styled } from '../terminal.ts';

export const heading = (...titles: string[]): Span[] =>
  titles.map((title) => styled('bold', title));

export function groupsCell(groups: string[]): Span {
  const text = groups.join(',') || '-';
  return groups.includes(MASTERS) ? styled('red', text) : text;
}
