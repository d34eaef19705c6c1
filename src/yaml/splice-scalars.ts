import { type Event, EVENT_ID, getScalarValue, SCALAR_STYLE, type ScalarEvent } from 'js-yaml';
import { groupBy } from '../support/collections.ts';
import { applySplices, type Splice } from '../support/splices.ts';
import { type YamlEdit, END_OF_LIST } from './edit-model.ts';
import { needsNoQuotes } from './write.ts';

/**
 * Writes new texts over scalars, in their style, and keeps every other byte. Gives nothing for edits
 * of another kind. An edit whose path leads to no scalar is left out, so read the result back.
 */
export function spliceScalars(
  text: string,
  events: Event[],
  edits: YamlEdit[],
): string | undefined {
  if (!edits.every(setsAsciiString)) return undefined;
  const splices: Splice[] = [];
  let next = 0;

  /** Passes over one node. `wanted` are the edits whose paths lead through it. */
  const walk = (wanted: YamlEdit[] | undefined, depth: number): void => {
    const event = events[next++]!;
    if (event.type === EVENT_ID.ALIAS) return;
    if (event.type === EVENT_ID.SCALAR) {
      const edit = wanted?.findLast(({ path }) => path.length === depth);
      if (edit && event.valueStart >= 0) splices.push(overwrite(text, event, edit.value as string));
      return;
    }
    const byStep = wanted && groupBy(wanted, ({ path }) => path[depth]);
    for (let index = 0; events[next]!.type !== EVENT_ID.POP; index++) {
      let step: string | number | undefined = index;
      if (event.type === EVENT_ID.MAPPING) {
        const key = events[next]!;
        step = byStep && key.type === EVENT_ID.SCALAR ? getScalarValue(text, key) : undefined;
        walk(undefined, depth);
      }
      walk(byStep?.get(step), depth + 1);
    }
    next++;
  };

  const byDocument = groupBy(edits, ({ document }) => document ?? 0);
  for (let document = 0; next < events.length; document++) {
    // One event opens the document, and one closes it.
    next++;
    walk(byDocument.get(document), 0);
    next++;
  }
  return applySplices(text, splices);
}

/**
 * Only printable ASCII and line breaks qualify. Other characters may need escapes that JSON does
 * not write.
 */
function setsAsciiString({ path, value, newKey }: YamlEdit): boolean {
  return (
    typeof value === 'string' &&
    /^[ -~\r\n]*$/.test(value) &&
    !newKey &&
    !path.includes(END_OF_LIST)
  );
}

function overwrite(text: string, scalar: ScalarEvent, value: string): Splice {
  const { style, valueStart: start, valueEnd: end } = scalar;
  if (style === SCALAR_STYLE.LITERAL_BLOCK || style === SCALAR_STYLE.FOLDED_BLOCK) {
    const old = text.slice(start, end);
    const lines = value.trimEnd().split(/\r?\n/);
    const indented = lines.map((line) => line && ' '.repeat(Math.max(0, scalar.indent)) + line);
    const lineEnd = old.includes('\r\n') ? '\r\n' : '\n';
    return { start, end: start + old.trimEnd().length, text: indented.join(lineEnd) };
  }
  if (style === SCALAR_STYLE.PLAIN) {
    return { start, end, text: needsNoQuotes(value) ? value : JSON.stringify(value) };
  }
  const staysSingle = style === SCALAR_STYLE.SINGLE_QUOTED && !/['\r\n]/.test(value);
  return {
    start: start - 1,
    end: end + 1,
    text: staysSingle ? `'${value}'` : JSON.stringify(value),
  };
}
