import { printable } from '../../support/text.ts';

const TIME = /\d{4}-\d\d-\d\d \d\d:\d\d UTC/;
// A command runs from a program's name to the end of its clause.
const COMMAND =
  /(?:pki|kubectl|kubeadm|etcdctl|openssl|chmod|chown|systemctl) (?:'[^']*'|[^,;]|[,;](?! ))*(?<! )/;

/** Makes a function that splits text at spaces, except inside a match of `unbreakable`. */
function makeSplitter(...unbreakable: RegExp[]): (text: string) => string[] {
  const piece = new RegExp(
    `(?<=^| )(?:${unbreakable.map(({ source }) => source).join('|')})?[^ ]*`,
    'g',
  );
  return (text) => printable(text).match(piece) ?? [];
}

/** Splits text where a line may break. A date and its time stay together. */
export const splitForWrapping: (text: string) => string[] = makeSplitter(TIME);

/** Splits like `splitForWrapping`, but also keeps each command in one piece. */
export const splitKeepingCommands: (text: string) => string[] = makeSplitter(TIME, COMMAND);

/**
 * Joins words into rows: the first up to `width` long, the others up to `laterWidth`. A longer word
 * gets a row to itself.
 */
export function wrapWords(words: string[], width: number, laterWidth: number = width): string[] {
  const rows = words.slice(0, 1);
  for (const word of words.slice(1)) {
    const longer = `${rows.at(-1)} ${word}`;
    if (longer.length > (rows.length > 1 ? laterWidth : width)) rows.push(word);
    else rows[rows.length - 1] = longer;
  }
  return rows;
}
