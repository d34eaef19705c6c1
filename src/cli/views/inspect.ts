import type { Item } from '../../inspect/items.ts';
import { getOrAdd } from '../../support/collections.ts';
import { type Span, styled, type Terminal } from '../terminal.ts';
import type { Fact, ViewOptions } from './facts.ts';
import { itemCard } from './item-cards.ts';
import { wrapWords } from './wrap.ts';

const WIDTH = 80;
const LABEL_WIDTH = 10;
const VALUE_WIDTH = WIDTH - LABEL_WIDTH - 2;

export function showItems(items: Item[], options: ViewOptions, terminal: Terminal): void {
  const described = options.verbose ? undefined : copiesToDescribe(items);
  const listed = options.verbose
    ? items
    : items.filter((item) => !isEmbeddedKeyOfItsCertificate(item));
  for (const [index, item] of listed.entries()) {
    const original = (item.kind === 'certificate' && described?.get(item.sha256)) || item;
    const { title, facts } =
      original === item
        ? itemCard(item, options)
        : { title: `the same certificate as in ${original.path}`, facts: [] };
    const field = item.field?.replace(/: (client-\w+|certificate-authority)-data$/, '');
    const place = field ? `${item.path} (${field})` : item.path;
    const fits = place.length + title.length + 2 <= WIDTH;
    if (index > 0) terminal.line();
    terminal.line(styled('bold', place), fits ? `: ${title}` : ':');
    if (!fits) terminal.line('  ', title);
    for (const line of facts.flatMap(factLines)) terminal.line(...line);
  }
}

/**
 * Chooses, by fingerprint, which copy of each certificate to describe in full. A copy at the top of
 * a certificate file is preferred; otherwise it is the first copy.
 */
function copiesToDescribe(items: Item[]): Map<string, Item> {
  const [first, firstInFile] = [new Map<string, Item>(), new Map<string, Item>()];
  for (const [index, item] of items.entries()) {
    if (item.kind !== 'certificate') continue;
    getOrAdd(first, item.sha256, () => item);
    if (!item.field && items[index - 1]?.path !== item.path)
      getOrAdd(firstInFile, item.sha256, () => item);
  }
  return new Map([...first, ...firstInFile]);
}

/** Such a key needs no card, because its certificate's card already describes it. */
const isEmbeddedKeyOfItsCertificate = (item: Item): boolean =>
  item.kind === 'private-key' && item.field !== undefined && item.certificatePath !== undefined;

function factLines([label, value]: Fact): Span[][] {
  if (!value) return [];
  return wrapFactValue(value).map((row, i) => [
    '  ',
    styled('dim', `${i ? '' : label} `.padEnd(LABEL_WIDTH)),
    row,
  ]);
}

function wrapFactValue(value: Span | string[]): Span[] {
  if (typeof value === 'string') return wrap(value.split(' '));
  if (!Array.isArray(value))
    return wrap(value.text.split(' ')).map((row) => styled(value.style, row));
  return wrap(value.map((each, i) => (i < value.length - 1 ? `${each},` : each)));
}

const wrap = (words: string[]): string[] => wrapWords(words, VALUE_WIDTH);
