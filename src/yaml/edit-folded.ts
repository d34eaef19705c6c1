import { randomUUID } from 'node:crypto';
import { isDeepStrictEqual } from 'node:util';
import { groupBy, isRecord } from '../support/collections.ts';
import { unlessDamaged } from '../support/errors.ts';
import { parseDocument } from './read.ts';
import { findBlockList, indented, withLineFeeds } from './block-list.ts';
import { type Edit, END } from './edit-model.ts';

/** Each takes a pass over the whole text. More than a kubeconfig or a cluster.yaml has. */
const MOST_LISTS = 16;

/** Neighbouring items of a list, which one word stands in for. */
interface Run {
  word: string;
  texts: string[];
  values: unknown[];
}

/** Nothing for a text with a fault. */
export const valueOf = (text: string): unknown =>
  unlessDamaged(() => parseDocument(text, '').value);

/**
 * Has `edit` work on a text with the items that no edit touches, and those that come unchanged from another file,
 * folded away. They keep every byte, and cost next to nothing. Gives nothing if there are none, or
 * if the result would not read back as it should.
 */
export function editFolded(
  saved: string,
  value: unknown,
  edits: Edit[],
  edit: (text: string, edits: Edit[]) => string,
): string | undefined {
  const folds = new Folds();
  let text = withLineFeeds(saved);
  const byKey = groupBy(edits, ({ path }) => path[0]);
  for (const [key, items] of longestLists(value)) {
    const folded = foldList(text, key, items, byKey.get(key) ?? [], folds);
    if (!folded) continue;
    text = folded.text;
    if (byKey.has(key)) byKey.set(key, folded.edits);
  }
  const remaining = [...byKey.values()].flatMap((own) => foldCopies(own, folds));
  if (folds.isEmpty || !isDeepStrictEqual(folds.unfoldValue(valueOf(text)), value))
    return undefined;

  const edited = edit(text, remaining);
  const unfolded = folds.unfoldText(edited);
  const meant = folds.unfoldValue(valueOf(edited));
  return isDeepStrictEqual(valueOf(unfolded), meant) ? unfolded : undefined;
}

function longestLists(value: unknown): [key: string, items: unknown[]][] {
  return Object.entries(isRecord(value) ? value : {})
    .filter((entry): entry is [string, unknown[]] => Array.isArray(entry[1]))
    .filter(([key, items]) => items.length > 1 && /^\w+$/.test(key))
    .sort(([, a], [, b]) => b.length - a.length)
    .slice(0, MOST_LISTS);
}

/** With `edits` numbered for the shorter list. */
function foldList(
  text: string,
  key: string,
  values: unknown[],
  edits: Edit[],
  folds: Folds,
): { text: string; edits: Edit[] } | undefined {
  const list = findBlockList(text, key);
  if (list?.items.length !== values.length || edits.some(({ path }) => path.length < 2)) return;
  const touched = new Set(edits.map(({ path }) => path[1]));
  const items: string[] = [];
  const indexes = new Map<unknown, number>([[END, END]]);
  let run: Run | undefined;
  list.items.forEach((item, index) => {
    if (touched.has(index)) {
      indexes.set(index, items.push(item) - 1);
      return void (run = undefined);
    }
    if (!run) items.push(`- ${(run = folds.open()).word}\n`);
    run.texts.push(item);
    run.values.push(values[index]);
  });
  return {
    text: text.slice(0, list.start) + indented(items, list.indent) + text.slice(list.end),
    edits: edits.map((each) => ({ ...each, path: each.path.with(1, indexes.get(each.path[1])!) })),
  };
}

function foldCopies(edits: Edit[], folds: Folds): Edit[] {
  let run: Run | undefined;
  return edits.flatMap((edit): Edit | Edit[] => {
    const { path, value, copied } = edit;
    if (!copied || !isDeepStrictEqual(copied.value, value)) {
      run = undefined;
      return edit;
    }
    const opening = run ? [] : [{ path, value: (run = folds.open()).word }];
    run.texts.push(copied.text);
    run.values.push(value);
    return opening;
  });
}

class Folds {
  readonly #prefix = `folded-${randomUUID()}`;
  readonly #runs = new Map<unknown, Run>();

  get isEmpty(): boolean {
    return this.#runs.size === 0;
  }

  open(): Run {
    const run = { word: `${this.#prefix}-${this.#runs.size}`, texts: [], values: [] };
    this.#runs.set(run.word, run);
    return run;
  }

  unfoldText(text: string): string {
    const line = new RegExp(`^( *)- (${this.#prefix}-\\d+)\\n`, 'gm');
    return text.replace(line, (_, margin: string, word: string) =>
      indented(this.#runs.get(word)!.texts, margin.length),
    );
  }

  unfoldValue(value: unknown): unknown {
    if (!isRecord(value)) return value;
    const unfolded = (items: unknown[]): unknown[] =>
      items.flatMap((item) => this.#runs.get(item)?.values ?? [item]);
    return Object.fromEntries(
      Object.entries(value).map(([key, inner]) => [
        key,
        Array.isArray(inner) ? unfolded(inner) : inner,
      ]),
    );
  }
}
