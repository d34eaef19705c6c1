import type { CST, YAMLMap, YAMLSeq } from 'yaml';

/** Where a key with its value, or an item of a list, stands in a text. */
export interface EntryLines {
  /** The start of the comments and blank lines above it. */
  start: number;
  /** The start of its own first line. */
  firstLine: number;
  end: number;
}

/** A mapping or a list that is written without brackets. */
export interface CollectionBlock {
  column: number;
  entries: EntryLines[];
}

/** The start of the line that holds `offset`. */
function lineStart(text: string, offset: number): number {
  return offset === 0 ? 0 : text.lastIndexOf('\n', offset - 1) + 1;
}

/** Divides the lines of a collection, which lies before `limit`, among its entries as parsed. */
export function findBlock(
  text: string,
  collection: YAMLMap | YAMLSeq,
  limit: number,
): CollectionBlock {
  const { items } = collection.srcToken as CST.BlockMap | CST.BlockSequence;
  const offsets = items.flatMap((item) => firstToken(item)?.offset ?? []);
  const column = offsets[0]! - lineStart(text, offsets[0]!);
  const firstLines = offsets.map((offset) => lineStart(text, offset));
  const starts = [...firstLines, limit].map((line) => includeComments(text, line, column));
  const entries = firstLines.map((firstLine, i) => ({
    start: starts[i]!,
    firstLine,
    end: starts[i + 1]!,
  }));
  return { column, entries };
}

/** The end of the last line of a document's top collection. */
export function endOfLines(text: string, { range }: YAMLMap | YAMLSeq): number {
  return text.indexOf('\n', range![1] - 1) + 1 || text.length;
}

function firstToken({ start, key, sep }: CST.CollectionItem): CST.Token | undefined {
  const tokens = [...start, ...(key ? [key] : []), ...(sep ?? [])];
  return tokens.find(({ type }) => !['space', 'newline', 'comment'].includes(type));
}

/**
 * Moves up over blank lines and comments. A comment indented past `column` belongs to the entry
 * above.
 */
function includeComments(text: string, line: number, column: number): number {
  let start = line;
  while (start > 0) {
    const above = lineStart(text, start - 1);
    const indent = text.slice(above, start).search(/\S/);
    if (indent >= 0 && (indent > column || text[above + indent] !== '#')) break;
    start = above;
  }
  return start;
}

/** With a line feed alone at the end of every line, as the functions above expect. */
export function withLineFeeds(text: string): string {
  const lines = text.replace(/\r\n?/g, '\n');
  return lines.endsWith('\n') ? lines : `${lines}\n`;
}
