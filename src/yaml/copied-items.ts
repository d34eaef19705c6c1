import { isDeepStrictEqual } from 'node:util';
import { unlessDamaged } from '../support/errors.ts';
import { endOfLines, findBlock, withLineFeeds } from './block-entries.ts';
import type { YamlEdit } from './edit-model.ts';
import { parseWithEvents } from './read.ts';
import { type Dialect, type KeyPath, valueAt } from './source.ts';
import { spliceScalars } from './splice-scalars.ts';
import { loadYaml, parseTrees } from './tree.ts';

// An item that moves from one file's list to another's takes its comments and its layout along.

/** For each list with dashes at the top of a text, the lines of its items, moved to the left margin. */
export function listItemTexts(originalText: string, dialect: Dialect): Map<string, string[]> {
  const { isMap, isSeq } = loadYaml();
  const text = withLineFeeds(originalText);
  const trees = unlessDamaged(() => parseTrees(text, '', dialect));
  const top = trees?.find(({ value }) => value !== null)?.document.contents;
  const lists = new Map<string, string[]>();
  if (!isMap(top) || top.flow) return lists;
  findBlock(text, top, endOfLines(text, top)).entries.forEach(({ end }, index) => {
    const { key, value } = top.items[index]!;
    if (!isSeq(value) || value.flow) return;
    const { column, entries } = findBlock(text, value, end);
    const margin = new RegExp(`^ {0,${column}}`, 'gm');
    const items = entries.map((item) => text.slice(item.start, item.end).replace(margin, ''));
    lists.set(String(key), items);
  });
  return lists;
}

/**
 * Changes a copied item's text so that it means `value`. Returns `undefined` if replacing scalars
 * is not enough.
 */
export function adaptItemText(text: string, value: unknown, dialect: Dialect): string | undefined {
  return unlessDamaged(() => {
    const { documents, events } = parseWithEvents(text, '', dialect);
    // An anchor in the item could override one of the same name in the other file.
    if (!events || events.some((event) => 'anchorStart' in event && event.anchorStart >= 0)) return;
    const adapted = spliceScalars(text, events, stringEdits(documents[0]!.value, [value], []));
    const found = adapted && parseWithEvents(adapted, '', dialect).documents[0]!.value;
    return isDeepStrictEqual(found, [value]) ? adapted : undefined;
  });
}

function stringEdits(old: unknown, value: unknown, path: KeyPath): YamlEdit[] {
  if (typeof value === 'string') return valueAt(old, path) === value ? [] : [{ path, value }];
  const entries = Array.isArray(value) ? [...value.entries()] : Object.entries(value ?? {});
  return entries.flatMap(([step, inner]) => stringEdits(old, inner, [...path, step]));
}
