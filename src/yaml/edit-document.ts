import * as yaml from 'yaml';
import { getOrAdd } from '../support/collections.ts';
import { parseJson } from '../support/json.ts';
import { applySplices } from '../support/splices.ts';
import { withLineFeeds } from './block-entries.ts';
import { adaptItemText } from './copied-items.ts';
import { applyToValue, type YamlEdit, END_OF_LIST } from './edit-model.ts';
import { breaksBetweenBrackets } from './go-scalars.ts';
import { type Collection, Reprinter } from './reprint.ts';
import type { Dialect, KeyPath } from './source.ts';
import { parseTrees } from './tree.ts';
import { renderYaml } from './write.ts';

interface Options {
  dialect: Dialect;
  /** First writes out each alias and merge key, and drops what a repeated key hides. */
  expandAliases: boolean;
}

/**
 * Applies each document's edits. Aliases can make the result wrong, so the caller must read it
 * back.
 */
export function editDocuments(
  originalText: string,
  file: string,
  editsByDocument: Map<number, YamlEdit[]>,
  { dialect, expandAliases }: Options,
): string {
  const text = withLineFeeds(originalText);
  const trees = parseTrees(text, file, dialect);
  const printer = new Reprinter(text);
  const isJson = parseJson(text) !== undefined;
  const splices = Array.from(editsByDocument, ([index, edits]) => {
    const { document, value } = trees[index]!;
    if (isJson) return { start: 0, end: text.length, text: editJson(text, value, edits) };
    if (expandAliases) expandAliasesAndMerges(document, printer);
    applyToTree(document.contents as Collection, edits, printer, dialect);
    return printer.print(document.contents as Collection);
  });
  const edited = applySplices(text, splices);
  return originalText.includes('\r\n') ? edited.replaceAll('\n', '\r\n') : edited;
}

function editJson(text: string, value: unknown, edits: YamlEdit[]): string {
  const indent = /^[ \t]+(?=")/m.exec(text)?.[0];
  return `${JSON.stringify(applyToValue(value, edits), null, indent)}\n`;
}

function applyToTree(
  top: Collection,
  edits: YamlEdit[],
  printer: Reprinter,
  dialect: Dialect,
): void {
  const dropped = new Map<yaml.YAMLSeq, Set<unknown>>();
  for (const { path, value, newKey, compact, copiedText } of edits) {
    const parent = getOrCreateParent(top, path, printer);
    const key = path.at(-1)!;
    if (key === END_OF_LIST) {
      const lines = copiedText && adaptItemText(copiedText, value, dialect);
      // The item is also needed as a node, in case the whole list is printed again.
      const item = lines ? parseItem(lines, dialect) : createNode(value);
      if (lines) printer.printAs(item, lines);
      if (compact) inlineScalarLists(item);
      (parent as yaml.YAMLSeq).add(item);
    } else if (value !== undefined) {
      parent.set(key, withStyleFrom(parent.get(key, true), createNode(value)));
    } else if (yaml.isSeq(parent)) getOrAdd(dropped, parent, () => new Set()).add(key);
    else parent.delete(key);
    if (newKey && yaml.isMap(parent)) renameKey(parent, key, newKey);
  }
  for (const [list, indexes] of dropped) list.items = list.items.filter((_, i) => !indexes.has(i));
}

/** The collection that holds the last step of `path`. Missing or `null` collections are created. */
function getOrCreateParent(top: Collection, path: KeyPath, printer: Reprinter): Collection {
  let collection = top;
  printer.willChange(top);
  path.slice(0, -1).forEach((step, depth) => {
    let child: unknown = collection.get(step, true);
    if (!yaml.isCollection(child)) {
      const empty = typeof path[depth + 1] === 'number' ? new yaml.YAMLSeq() : new yaml.YAMLMap();
      collection.set(step, (child = withStyleFrom(child, empty)));
    }
    collection = child as Collection;
    printer.willChange(collection);
    if (collection.items.length === 0) collection.flow = false;
  });
  return collection;
}

function renameKey(map: yaml.YAMLMap, from: string | number, to: string): void {
  map.delete(to);
  for (const { key } of map.items) if (yaml.isScalar(key) && key.value === from) key.value = to;
}

/** Gives `node` the comments and the quotes of `old`. */
function withStyleFrom(old: unknown, node: yaml.Node): yaml.Node {
  if (!yaml.isNode(old)) return node;
  const { comment, commentBefore, spaceBefore } = old;
  const quoted = yaml.isScalar(old) && old.value !== '' && old.type?.startsWith('QUOTE');
  if (quoted && yaml.isScalar(node)) node.type = old.type;
  return Object.assign(node, { comment, commentBefore, spaceBefore });
}

/**
 * Renders the value and parses it again, which quotes every string that Kubernetes would read as
 * another type.
 */
function createNode(value: unknown): yaml.Node {
  const node = yaml.parseDocument(renderYaml(value)).contents!;
  yaml.visit(node, {
    Scalar(_, scalar) {
      if (scalar.type === 'PLAIN' && breaksBetweenBrackets(scalar.source!)) {
        scalar.type = 'QUOTE_DOUBLE';
      }
    },
  });
  return node;
}

function parseItem(lines: string, dialect: Dialect): yaml.Node {
  // Put the list under a key, so that the comments above the item are parsed as the list's.
  const list = parseTrees(`list:\n${lines}`, '', dialect)[0]!.document.get('list') as yaml.YAMLSeq;
  const item = list.items[0] as yaml.Node;
  item.commentBefore ??= list.commentBefore;
  return item;
}

function inlineScalarLists(node: yaml.Node): void {
  yaml.visit(node, { Seq: (_, list) => void (list.flow = list.items.every(yaml.isScalar)) });
}

/**
 * Replaces aliases and merge keys with copies, and drops repeated keys, so that no value is shared.
 */
function expandAliasesAndMerges(document: yaml.Document, printer: Reprinter): void {
  const keyName = ({ key }: yaml.Pair): unknown => (yaml.isScalar(key) ? key.value : key);
  const isMerge = (pair: yaml.Pair): boolean => typeof keyName(pair) === 'symbol';
  const willChange = (nodes: readonly unknown[]): void => {
    for (const node of nodes) if (yaml.isCollection(node)) printer.willChange(node);
  };
  yaml.visit(document, {
    Map(_, map, ancestors) {
      const lastPairs = new Map(map.items.map((pair) => [keyName(pair), pair]));
      if (lastPairs.size === map.items.length && !map.items.some(isMerge)) return;
      willChange([...ancestors, map]);
      const fields = Object.entries(map.toJS(document) as object);
      // A merge key may overwrite the keys above it, so those are written anew.
      map.items = map.items
        .slice(map.items.findLastIndex(isMerge) + 1)
        .filter((pair) => lastPairs.get(keyName(pair)) === pair);
      const kept = new Set(map.items.map((pair) => String(keyName(pair))));
      const added = fields.filter(([key]) => !kept.has(key));
      map.items.unshift(...added.map(([k, v]) => new yaml.Pair(createNode(k), createNode(v))));
    },
    Alias(_, alias, ancestors) {
      willChange(ancestors);
      return withStyleFrom(alias, createNode(alias.toJS(document)));
    },
  });
}
