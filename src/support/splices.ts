/** New text for the characters from `start` up to `end`. */
export interface Splice {
  start: number;
  end: number;
  text: string;
}

export function applySplices(text: string, splices: Splice[]): string {
  let [result, offset] = ['', 0];
  for (const splice of splices.toSorted((a, b) => a.start - b.start)) {
    result += text.slice(offset, splice.start) + splice.text;
    offset = splice.end;
  }
  return result + text.slice(offset);
}
