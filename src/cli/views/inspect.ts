import type { Item } from '../../inventory/items.ts';
import { type Span, styled, type Terminal } from '../terminal.ts';
import type { Fact, ViewOptions } from './facts.ts';
import { cardOf } from './item-cards.ts';

const WIDTH = 80;
const LABEL_WIDTH = 10;

export function showItems(items: Item[], options: ViewOptions, terminal: Terminal): void {
  const shownAt = new Map<string, string>();
  const listed = options.verbose
    ? items
    : items.filter((item) => !isEmbeddedKeyOfItsCertificate(item));
  for (const [index, item] of listed.entries()) {
    const original = item.kind === 'certificate' && !options.verbose && shownAt.get(item.sha256);
    if (item.kind === 'certificate' && !original) shownAt.set(item.sha256, item.path);
    const { title, facts } = original
      ? { title: `the same certificate as in ${original}`, facts: [] }
      : cardOf(item, options);
    const field = item.field?.replace(/: (client-\w+|certificate-authority)-data$/, '');
    const place = field ? `${item.path} (${field})` : item.path;
    const fits = place.length + title.length + 2 <= WIDTH;
    if (index > 0) terminal.line();
    terminal.line(styled('bold', place), fits ? `: ${title}` : ':');
    if (!fits) terminal.line('  ', title);
    for (const line of facts.flatMap(linesOf)) terminal.line(...line);
  }
}

/** Its certificate's card says all there is to say of such a key. */
const isEmbeddedKeyOfItsCertificate = (item: Item): boolean =>
  item.kind === 'private-key' && item.field !== undefined && item.certificatePath !== undefined;

function linesOf([label, value]: Fact): Span[][] {
  if (!value) return [];
  const rows = Array.isArray(value) ? wrap(value, WIDTH - LABEL_WIDTH - 2) : [value];
  return rows.map((row, i) => ['  ', styled('dim', `${i ? '' : label} `.padEnd(LABEL_WIDTH)), row]);
}

function wrap(words: string[], width: number): string[] {
  const rows: string[] = [];
  for (const word of words) {
    const last = rows.length - 1;
    if (last >= 0 && rows[last]!.length + word.length + 3 <= width) rows[last] += `, ${word}`;
    else rows.push(word);
  }
  return rows.map((row, i) => (i < rows.length - 1 ? `${row},` : row));
}
