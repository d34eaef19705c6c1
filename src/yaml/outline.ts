import { type Event, EVENT_ID, getScalarValue, SCALAR_STYLE } from 'js-yaml';
import { getOrAdd } from '../support/collections.ts';
import type { KeyPath } from './read.ts';

/** A node by the numbers of its event, and of the one that shows where it is: its key's, if any. */
type Child = [node: number, marker: number];

/** Finds the lines of values among a text's parsing events. Looks into a node only when asked. */
export class Outline {
  readonly #text: string;
  readonly #events: Event[];
  #children: Map<number, Map<string, Child>> | undefined;
  #lineStarts: number[] | undefined;

  constructor(text: string, events: Event[]) {
    this.#text = text;
    this.#events = events;
  }

  /** The line of the value at `path`, or of the nearest value around it. */
  lineOf(document: number, path: KeyPath): number {
    let [node, offset] = [-1, 0];
    for (const step of [document, 0, ...path]) {
      const child = this.#childrenOf(node).get(String(step));
      if (!child) break;
      node = child[0];
      // An empty value is nowhere.
      offset = Math.max(offset, startOf(this.#events[child[1]]!));
    }
    return this.#lineAt(offset);
  }

  /** Those of node -1 are the documents. */
  #childrenOf(parent: number): Map<string, Child> {
    return getOrAdd((this.#children ??= new Map()), parent, () => {
      const type = this.#events[parent]?.type;
      const nodes = type === EVENT_ID.SCALAR ? [] : this.#nodesAfter(parent);
      if (type !== EVENT_ID.MAPPING) return new Map(nodes.map((node, i) => [`${i}`, [node, node]]));
      const children = new Map<string, Child>();
      for (let i = 0; i < nodes.length; i += 2) {
        const key = this.#events[nodes[i]!]!;
        if (key.type !== EVENT_ID.SCALAR) continue;
        children.set(getScalarValue(this.#text, key), [nodes[i + 1]!, nodes[i]!]);
      }
      return children;
    });
  }

  #nodesAfter(parent: number): number[] {
    const nodes: number[] = [];
    for (let i = parent + 1, depth = 0; depth >= 0 && i < this.#events.length; i++) {
      const { type } = this.#events[i]!;
      if (type !== EVENT_ID.POP && depth === 0) nodes.push(i);
      if (type !== EVENT_ID.SCALAR) depth += type === EVENT_ID.POP ? -1 : 1;
    }
    return nodes;
  }

  #lineAt(offset: number): number {
    const starts = (this.#lineStarts ??= Array.from(
      this.#text.matchAll(/\r\n?|\n/g),
      ({ index, 0: lineEnd }) => index + lineEnd.length,
    ));
    let [low, high] = [0, starts.length];
    while (low < high) {
      const middle = (low + high) >> 1;
      if (starts[middle]! <= offset) low = middle + 1;
      else high = middle;
    }
    return low + 1;
  }
}

function startOf(event: Event): number {
  if (event.type !== EVENT_ID.SCALAR) return 'start' in event ? event.start : -1;
  // A block's text begins on the line after its `|` or `>`.
  return event.valueStart - Number(event.style >= SCALAR_STYLE.LITERAL_BLOCK);
}
