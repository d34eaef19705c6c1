import { isUtf8 } from 'node:buffer';
import { isDeepStrictEqual } from 'node:util';
import * as yaml from 'yaml';
import { isRecord } from '../support/collections.ts';
import { PkiError } from '../support/errors.ts';
import { decodeText } from '../support/files.ts';
import { parseJson } from '../support/json.ts';
import { parseTree } from './tree.ts';
import { type KeyPath, renderYaml } from './read.ts';
import { editFolded, valueOf } from './edit-folded.ts';
import { type Edit, END } from './edit-model.ts';
import type { KubeconfigFile } from '../kubeconfig/load.ts';

const BYTE_ORDER_MARK = '\uFEFF';

/** The file's text after `edits`, with its comments, order, unknown fields and style. */
export function renderEdited(
  file: Pick<KubeconfigFile, 'bytes' | 'source'>,
  edits: Edit[],
): string {
  const { bytes = Buffer.alloc(0), source } = file;
  if (!isUtf8(bytes)) throw new PkiError('INVALID_SYNTAX', `${source.file}: not UTF-8 text`);
  const text = decodeText(bytes);
  const edited = (part: string, own: Edit[]): yaml.Document =>
    withEdits(parseTree(source.value ? part : skeleton(part), source.file), own);
  // The whole text gives the style, which may show only in what is folded away.
  const editYaml = (part: string, own: Edit[]): string =>
    withOldSpacing(renderLikeBefore(edited(part, own), text), part);
  const isJson = (parseJson(text) ?? null) !== null;
  const rendered = isJson
    ? renderJson(edited(text, edits), text)
    : (editFolded(text, source.value, edits, editYaml) ?? editYaml(text, edits));
  const mark = bytes.toString('utf8', 0, 3) === BYTE_ORDER_MARK ? BYTE_ORDER_MARK : '';
  return mark + (text.includes('\r\n') ? rendered.replace(/\r?\n/g, '\r\n') : rendered);
}

/** For a file that is absent, or holds comments alone. */
function skeleton(text: string): string {
  return [...(text.match(/#.*/g) ?? []), 'apiVersion: v1', 'kind: Config', ''].join('\n');
}

/** The item that an edit adds, with the comments and the style of the one that it was made from. */
function itemNode({ value, compact, copied }: Edit): yaml.Node {
  if (!copied) return compact ? withWordsInline(nodeOf(value)) : nodeOf(value);
  // Under a key, where the comments above the item are read as its list's.
  const document = yaml.parseDocument(`list:\n${copied.text}`, { merge: true });
  const list = document.get('list', true);
  const item = yaml.isSeq(list) && list.items[0];
  const standsAlone = document.errors.length === 0 && !sharesValues(document.contents);
  if (!standsAlone || !yaml.isMap(item) || item.flow) return nodeOf(value);
  if (!isDeepStrictEqual(item.toJS(document), copied.value)) return nodeOf(value);
  item.commentBefore ??= (list as yaml.YAMLSeq).commentBefore;
  setTexts(item, value as object);
  return item;
}

function withWordsInline(node: yaml.Node): yaml.Node {
  yaml.visit(node, { Seq: (_, list) => void (list.flow = list.items.every(yaml.isScalar)) });
  return node;
}

function setTexts(map: yaml.YAMLMap, values: object): void {
  for (const [key, value] of Object.entries(values)) {
    const old = map.get(key, true) as unknown;
    if (yaml.isMap(old) && isRecord(value)) setTexts(old, value);
    else if (typeof value === 'string' && map.get(key) !== value)
      map.set(key, inPlaceOf(old, nodeOf(value)));
  }
}

/** Anchors and aliases stay, unless an edit would reach through them to some other entry. */
function withEdits(document: yaml.Document, edits: Edit[]): yaml.Document {
  if (!sharesValues(document.contents)) return apply(document, edits);
  const intended = apply(unshared(document), edits);
  try {
    const kept = apply(document.clone(), edits);
    if (isDeepStrictEqual(kept.toJS(), intended.toJS())) return kept;
  } catch {
    // The edit's path runs through an alias, or it removed an anchor that is in use.
  }
  return intended;
}

function apply(document: yaml.Document, edits: Edit[]): yaml.Document {
  const dropped = new Map<yaml.YAMLSeq, Set<unknown>>();
  for (const edit of edits) {
    const { path, value, newKey } = edit;
    const parent = collectionAt(document, path);
    const key = path.at(-1)!;
    if (key === END) (parent as yaml.YAMLSeq).add(itemNode(edit));
    else if (value !== undefined) parent.set(key, inPlaceOf(parent.get(key, true), nodeOf(value)));
    else if (yaml.isSeq(parent)) dropped.set(parent, (dropped.get(parent) ?? new Set()).add(key));
    else parent.delete(key);
    if (newKey && yaml.isMap(parent)) renameKey(parent, key, newKey);
  }
  for (const [list, indexes] of dropped) list.items = list.items.filter((_, i) => !indexes.has(i));
  return document;
}

/** The collection that holds the last step of `path`, made where there is nothing or `null`. */
function collectionAt(document: yaml.Document, path: KeyPath): yaml.YAMLMap | yaml.YAMLSeq {
  let collection = document.contents as yaml.YAMLMap | yaml.YAMLSeq;
  path.slice(0, -1).forEach((step, depth) => {
    let child: unknown = collection.get(step, true);
    if (!yaml.isCollection(child)) {
      const empty = typeof path[depth + 1] === 'number' ? new yaml.YAMLSeq() : new yaml.YAMLMap();
      collection.set(step, (child = inPlaceOf(child, empty)));
    }
    collection = child as typeof collection;
    if (collection.items.length === 0) collection.flow = false;
  });
  return collection;
}

function renameKey(map: yaml.YAMLMap, from: string | number, to: string): void {
  map.delete(to);
  for (const { key } of map.items) if (yaml.isScalar(key) && key.value === from) key.value = to;
}

function inPlaceOf(old: unknown, node: yaml.Node): yaml.Node {
  if (!yaml.isNode(old)) return node;
  const { comment, commentBefore, spaceBefore } = old;
  const quoted = yaml.isScalar(old) && old.value !== '' && old.type?.startsWith('QUOTE');
  if (quoted && yaml.isScalar(node)) node.type = old.type;
  return Object.assign(node, { comment, commentBefore, spaceBefore });
}

/** Through text, which gives quotes to every string that Kubernetes would read as something else. */
function nodeOf(value: unknown): yaml.Node {
  return yaml.parseDocument(renderYaml(value)).contents!;
}

const isMergeKey = (key: unknown): boolean => yaml.isScalar(key) && typeof key.value === 'symbol';

function sharesValues(root: yaml.Node | null): boolean {
  let shares = false;
  yaml.visit(root, {
    Node(_, node) {
      shares ||= yaml.isAlias(node) || isMergeKey(node) || node.anchor !== undefined;
    },
  });
  return shares;
}

/** A copy in which each alias and merge key is written out. */
function unshared(original: yaml.Document): yaml.Document {
  const document = original.clone();
  yaml.visit(document, {
    Map(_, map) {
      if (!map.items.some(({ key }) => isMergeKey(key))) return;
      const merged = Object.entries(map.toJS(document) as object);
      map.items = map.items.filter(({ key }) => !isMergeKey(key));
      for (const [key, value] of merged) {
        if (!map.has(key)) map.add(new yaml.Pair(nodeOf(key), nodeOf(value)));
      }
    },
    Alias: (_, alias) => inPlaceOf(alias, nodeOf(alias.toJS(document))),
  });
  return document;
}

/** Prints a number as it was written: `010` is 8 to Kubernetes, and a long one has no double. */
const AS_WRITTEN: yaml.ScalarTag = {
  tag: 'tag:yaml.org,2002:float',
  format: 'AS_WRITTEN',
  default: true,
  test: /(?!)/,
  identify: (value) => typeof value === 'number',
  resolve: Number,
  stringify: ({ source }) => source!,
};

function renderLikeBefore(document: yaml.Document, before: string): string {
  document.schema.tags.push(AS_WRITTEN);
  yaml.visit(document, {
    Scalar(_, scalar) {
      if (typeof scalar.value === 'number' && scalar.source) scalar.format = AS_WRITTEN.format;
    },
  });
  // kubectl starts a list's dashes under its key.
  const indentSeq = /^( *)- /m.exec(before)?.[1]?.startsWith(' ') ?? false;
  return document.toString({
    lineWidth: 0,
    indentSeq,
    flowCollectionPadding: /[{[] \S/.test(before),
  });
}

/** Gives the lines that did not change their own spacing back: aligned comments, unpadded lists. */
function withOldSpacing(rendered: string, before: string): string {
  const squeezed = (line: string): string =>
    line
      .trimEnd()
      .replace(/(?<=\S) +/g, ' ')
      .replace(/(?<=[[{,]) |(?<=\S) (?=[\]}])/g, '');
  const oldLines = new Set(before.split(/\r?\n/));
  const spacings = new Map(Array.from(oldLines, (line) => [squeezed(line), line]));
  const restored = rendered
    .split('\n')
    .map((line) => (oldLines.has(line) ? line : (spacings.get(squeezed(line)) ?? line)))
    .join('\n');
  if (restored === rendered) return rendered;
  // The spaces may have been inside a value.
  const [meant, got] = [rendered, restored].map(valueOf);
  return isDeepStrictEqual(meant, got) ? restored : rendered;
}

function renderJson(document: yaml.Document, before: string): string {
  return `${JSON.stringify(document.toJS(), null, /^[ \t]+(?=")/m.exec(before)?.[0])}\n`;
}
