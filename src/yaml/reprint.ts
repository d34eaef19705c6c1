import * as yaml from 'yaml';
import type { Splice } from '../support/splices.ts';
import { endOfLines, type EntryLines, findBlock } from './block-entries.ts';

export type Collection = yaml.YAMLMap | yaml.YAMLSeq;

/** A pair of a mapping, or an item of a list, as it was parsed. */
interface ParsedEntry {
  item: unknown;
  key: unknown;
  value: unknown;
}

/**
 * Prints numbers and booleans as written: `010` is 8 to Kubernetes, and a long number would lose
 * digits.
 */
const AS_WRITTEN: yaml.ScalarTag = {
  tag: 'tag:yaml.org,2002:float',
  format: 'AS_WRITTEN',
  default: true,
  test: /(?!)/,
  identify: (value) => typeof value === 'number' || typeof value === 'boolean',
  resolve: Number,
  stringify: ({ source }) => source!,
};

/** Prints the entries of a parsed text that have changed. All others keep their lines. */
export class Reprinter {
  readonly #text: string;
  readonly #style: yaml.ToStringOptions;
  readonly #changed = new Map<unknown, ParsedEntry[]>();
  readonly #copies = new Map<unknown, string>();

  /** Every line of `text` ends in a line feed. */
  constructor(text: string) {
    this.#text = text;
    this.#style = {
      lineWidth: 0,
      verifyAliasOrder: false,
      // kubectl starts a list's dashes under its key.
      indentSeq: /^( *)- /m.exec(text)?.[1]?.startsWith(' ') ?? false,
      flowCollectionPadding: /[{[] \S/.test(text),
    };
  }

  /** Call it before a collection changes, and for each collection around that one. */
  willChange(collection: Collection): void {
    if (!this.#changed.has(collection)) {
      this.#changed.set(collection, collection.items.map(describeEntry));
    }
  }

  /** Makes a new list item print as `lines`, whose dash must be at the left margin. */
  printAs(item: yaml.Node, lines: string): void {
    this.#copies.set(item, lines);
  }

  /** The new text for a document's top collection. */
  print(top: Collection): Splice {
    if (!top.flow) return this.#printBlock(top, endOfLines(this.#text, top));
    const [start, end] = top.range!;
    top.comment = top.commentBefore = undefined;
    return { start, end, text: this.#printNode(top).trimEnd() };
  }

  #printBlock(collection: Collection, limit: number): Splice {
    const { column, entries } = findBlock(this.#text, collection, limit);
    const parsed = new Map(
      this.#changed.get(collection)!.map((old, i) => [old.item, { ...old, ...entries[i]! }]),
    );
    const { start, firstLine } = entries[0]!;
    const { end } = entries.at(-1)!;
    // The first entry may share its line with the dash of a list around it.
    const dash = this.#text.slice(firstLine, firstLine + column);
    const hasDash = dash.trim() !== '';
    const printed = collection.items.map((item) => {
      const old = parsed.get(item);
      if (!old) return indent(this.#printEntry(item), column);
      const from = hasDash ? Math.max(old.start, firstLine) : old.start;
      const comments = this.#text.slice(from, old.firstLine);
      return comments + ' '.repeat(column) + this.#reprintEntry(old, column).slice(column);
    });
    const text = printed.join('');
    if (!hasDash) return { start, end, text };
    return { start: firstLine, end, text: dash + text.replace(new RegExp(`^ {0,${column}}`), '') };
  }

  /** Prints an existing entry, without the comments above it. */
  #reprintEntry(old: ParsedEntry & EntryLines, column: number): string {
    const { item, key, value } = describeEntry(old.item);
    const { firstLine, end } = old;
    if (key === old.key && value === old.value) {
      if (!this.#changed.has(value)) return this.#text.slice(firstLine, end);
      if (isParsedBlock(value) && value.items.length > 0) {
        const inner = this.#printBlock(value, end);
        return (
          this.#text.slice(firstLine, inner.start) + inner.text + this.#text.slice(inner.end, end)
        );
      }
    }
    const head = yaml.isPair(item) ? item.key : item;
    if (yaml.isNode(head)) head.commentBefore = head.spaceBefore = undefined;
    return indent(this.#printEntry(item), column);
  }

  #printEntry(item: unknown): string {
    const copy = this.#copies.get(item);
    if (copy !== undefined) return copy;
    const alone: Collection = yaml.isPair(item) ? new yaml.YAMLMap() : new yaml.YAMLSeq();
    (alone.items as unknown[]).push(item);
    return this.#printNode(alone);
  }

  #printNode(node: Collection): string {
    yaml.visit(node, {
      Scalar(_, scalar) {
        if (AS_WRITTEN.identify!(scalar.value) && scalar.source) scalar.format = AS_WRITTEN.format;
      },
      Collection(_, collection) {
        // Otherwise `[]` may land at the left margin, on a line of its own.
        if (collection.items.length === 0) Object.assign(collection, EMPTY_STYLE);
      },
    });
    const document = new yaml.Document(null, { merge: true, customTags: [AS_WRITTEN] });
    document.contents = node as never;
    return document.toString(this.#style);
  }
}

const EMPTY_STYLE = { flow: true, spaceBefore: false };

function describeEntry(item: unknown): ParsedEntry {
  if (!yaml.isPair(item)) return { item, key: undefined, value: item };
  return { item, key: yaml.isScalar(item.key) ? item.key.value : item.key, value: item.value };
}

function isParsedBlock(node: unknown): node is Collection {
  return (
    yaml.isCollection(node) &&
    node.srcToken !== undefined &&
    node.srcToken.type !== 'flow-collection'
  );
}

function indent(lines: string, column: number): string {
  return lines.replace(/^(?=.)/gm, ' '.repeat(column));
}
