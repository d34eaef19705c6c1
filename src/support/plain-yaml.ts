const ENTRY = /^([a-z][\w./-]*):(?: (.+))?$/i;
const WORD =
  /^(?!(?:null|true|false)$)(?:[a-z/][\w./:@*+=-]*(?<!:)|[\da-f]{8}-[\da-f]{4}-[\da-f-]+)$/i;
const QUOTED = /^(?:"[^"\\]*"|'[^']*')$/;
const DEEPEST_INDENT = 50;
const UNUSUAL = Symbol('more than plain YAML');

/**
 * YAML as programs print it, read ten times as fast as the parser does: block mappings and lists of
 * words, simple quotes and one-line `|` texts. Nothing if there is more, and the parser must read it.
 */
export function readPlainYaml(lines: string[]): unknown {
  const indents = lines.map((line) => line.search(/[^ ]/));
  const texts = lines.map((line, i) => line.slice(indents[i]));
  let at = 0;

  function scalar(text: string): unknown {
    if (WORD.test(text)) return text;
    if (QUOTED.test(text)) return text.slice(1, -1);
    if (['null', '[]', '{}'].includes(text)) return JSON.parse(text);
    throw UNUSUAL;
  }

  const startsList = (indent: number): boolean =>
    indents[at] === indent && texts[at]!.startsWith('- ');

  function list(indent: number): unknown[] {
    const items: unknown[] = [];
    while (startsList(indent)) {
      texts[at] = texts[at]!.slice(2);
      indents[at] = indent + 2;
      items.push(ENTRY.test(texts[at]!) ? mapping(indent + 2) : scalar(texts[at++]!));
    }
    return items;
  }

  const block = (indent: number): unknown => (startsList(indent) ? list(indent) : mapping(indent));

  function mapping(indent: number): Record<string, unknown> {
    const entries: Record<string, unknown> = {};
    while (indents[at] === indent) {
      const [, key = '', rest] = ENTRY.exec(texts[at++]!) ?? [];
      if (!WORD.test(key) || key in entries || indent > DEEPEST_INDENT) throw UNUSUAL;
      const isNested = indents[at] === indent + 2;
      if (rest === '|' && isNested) entries[key] = `${texts[at++]}\n`;
      else if (rest) entries[key] = scalar(rest);
      else if (startsList(indent)) entries[key] = list(indent);
      else if (isNested) entries[key] = block(indent + 2);
      else throw UNUSUAL;
    }
    return entries;
  }

  try {
    const value = block(0);
    return at === lines.length ? value : undefined;
  } catch (error) {
    if (error === UNUSUAL) return undefined;
    throw error;
  }
}

/** `readPlainYaml` for a whole text. */
export function readPlainText(text: string): unknown {
  return /^[a-z]/i.test(text) ? readPlainYaml(text.replace(/\n$/, '').split('\n')) : undefined;
}
