/** A list at the top of a YAML text, written with dashes. */
export interface BlockList {
  /** The text of each item with the comments above it, moved to the left margin. */
  items: string[];
  indent: number;
  start: number;
  end: number;
}

/**
 * Finds the list under `key` by its indents alone, in a text whose lines all end in a line feed.
 * Odd YAML can mislead it, so check what is made of the result.
 */
export function findBlockList(text: string, key: string): BlockList | undefined {
  const head = new RegExp(`^${key}: *(?:#.*)?\\n(?: *(?:#.*)?\\n)*( *)-[ \\n]`, 'm').exec(text);
  if (!head) return undefined;
  const indent = head[1]!.length;
  const margin = new RegExp(`^ {0,${indent}}`, 'gm');
  const start = text.indexOf('\n', head.index) + 1;
  const starts: number[] = [];
  let end = start;
  for (let at = start, next; (next = text.indexOf('\n', at) + 1) > 0; at = next) {
    const line = text.slice(at, next);
    const depth = line.search(/\S/);
    const isOuter = depth <= indent || starts.length === 0;
    if (depth < 0 || (isOuter && line[depth] === '#')) continue;
    if (depth === indent && /^ *-\s/.test(line)) starts.push(end);
    else if (isOuter) break;
    end = next;
  }
  const items = starts.map((from, i) => text.slice(from, starts[i + 1] ?? end).replace(margin, ''));
  return { items, indent, start, end };
}

/** Items as `findBlockList` gives them, moved back from the margin. */
export function indented(items: string[], indent: number): string {
  return items.join('').replace(/^(?=.)/gm, ' '.repeat(indent));
}

/** With a line feed at the end of every line. */
export function withLineFeeds(text: string): string {
  return text.replaceAll('\r\n', '\n').replace(/(?<=[^\n])$/, '\n');
}
