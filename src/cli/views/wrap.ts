import { printable } from '../../support/text.ts';

const TIME = /\d{4}-\d\d-\d\d \d\d:\d\d UTC/;
// From a program's name to the end of its clause.
const COMMAND =
  /(?:pki|kubectl|kubeadm|etcdctl|openssl|chmod|chown|systemctl) (?:'[^']*'|[^,;]|[,;](?! ))*(?<! )/;

/** Splits text at its spaces, except those inside one of `wholes`. */
function splitter(...wholes: RegExp[]): (text: string) => string[] {
  const piece = new RegExp(
    `(?<=^| )(?:${wholes.map(({ source }) => source).join('|')})?[^ ]*`,
    'g',
  );
  return (text) => printable(text).match(piece) ?? [];
}

/** The pieces of prose between which a line may break. */
export const wordsOf: (text: string) => string[] = splitter(TIME);

/** Likewise, with each command as one piece. */
export const phrasesOf: (text: string) => string[] = splitter(TIME, COMMAND);

/** `words` in rows of up to `width`, and then of `laterWidth`. A longer word gets a row to itself. */
export function fill(words: string[], width: number, laterWidth: number = width): string[] {
  const rows = words.slice(0, 1);
  for (const word of words.slice(1)) {
    const longer = `${rows.at(-1)} ${word}`;
    if (longer.length > (rows.length > 1 ? laterWidth : width)) rows.push(word);
    else rows[rows.length - 1] = longer;
  }
  return rows;
}
