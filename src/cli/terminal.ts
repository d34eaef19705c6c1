import { styleText } from 'node:util';
import type { Progress } from '../support/progress.ts';
import { printable } from '../support/text.ts';
import { fill, phrasesOf, wordsOf } from './views/wrap.ts';

export type Style = 'bold' | 'dim' | 'red' | 'yellow' | 'green';
/** Text for a person. It is escaped on its way out, so it may come from any file. */
export type Span = string | { text: string; style: Style };

export interface Output {
  write(data: string | Uint8Array): unknown;
  isTTY?: boolean;
  columns?: number;
}

export interface Streams {
  stdout: Output;
  stderr: Output;
  env: Record<string, string | undefined>;
}

export function styled(style: Style, text: string): Span {
  return { text, style };
}

const textOf = (span: Span): string => printable(typeof span === 'string' ? span : span.text);
const WIDEST = 100;
const columnsOf = (output: Output): number => (output.isTTY ? output.columns || WIDEST : Infinity);
const PROGRESS_DELAY_MS = 300;
const PROGRESS_CELLS = 24;

/** Left whole if one of its words would overflow anyway. */
function wrapCell(cell: Span, room: number): Span[] {
  if (textOf(cell).length <= room) return [cell];
  const rows = fill(wordsOf(textOf(cell)), room);
  if (rows.some((row) => row.length > room)) return [cell];
  return typeof cell === 'string' ? rows : rows.map((row) => styled(cell.style, row));
}

/** All output: results to standard output; progress, warnings and errors to standard error. */
export class Terminal {
  readonly streams: Streams;
  #nextDraw = Date.now() + PROGRESS_DELAY_MS;
  #barShown = false;

  constructor(streams: Streams) {
    this.streams = streams;
  }

  /** One line of the result. */
  line(...spans: Span[]): void {
    this.#writeLine(this.streams.stdout, spans);
  }

  /**
   * Prose of the result, wrapped at a terminal's width, under `indent`, which may be a bullet.
   * `label` leads its first line. Not for commands that people copy.
   */
  paragraph(text: string, indent: string = '', label: Span = ''): void {
    const hanging = ' '.repeat(indent.length + (label ? 2 : 0));
    this.#writeProse(this.streams.stdout, [indent, label], wordsOf(text), hanging);
  }

  /** Rows in aligned columns. In a terminal, a row's last cell wraps within its column. */
  table(rows: Span[][], indent: string = ''): void {
    const widths: number[] = [];
    for (const row of rows) {
      row.forEach((cell, i) => (widths[i] = Math.max(widths[i] ?? 0, textOf(cell).length)));
    }
    for (const row of rows) {
      const last = row.findLastIndex((cell) => textOf(cell) !== '');
      const gap = (cell: Span, i: number): string =>
        ' '.repeat(widths[i]! - textOf(cell).length + 2);
      const lead = [
        indent,
        ...row.slice(0, Math.max(last, 0)).flatMap((cell, i) => [cell, gap(cell, i)]),
      ];
      const start = lead.map(textOf).join('').length;
      wrapCell(row[last] ?? '', columnsOf(this.streams.stdout) - start).forEach((part, i) =>
        this.line(...(i > 0 ? [' '.repeat(start)] : lead), part),
      );
    }
  }

  json(value: unknown): void {
    // JSON escapes only the first 32 control characters.
    this.data(`${JSON.stringify(value, null, 2).split('\n').map(printable).join('\n')}\n`);
  }

  /** A result for another program, byte for byte. */
  data(data: string | Uint8Array): void {
    this.#clearBar();
    this.streams.stdout.write(data);
  }

  /** A line on standard error, beside a result that another program reads. */
  aside(...spans: Span[]): void {
    this.#writeLine(this.streams.stderr, spans);
  }

  /** Prose on standard error, wrapped at a terminal's width. */
  remark(text: string, ...lead: Span[]): void {
    this.#writeProse(this.streams.stderr, lead, wordsOf(text), '  ');
  }

  /** What to do next. A command in it stays on one line, to be copied. */
  hint(text: string): void {
    this.#writeProse(this.streams.stderr, ['pki: hint: '], phrasesOf(text), '  ');
  }

  warn(message: string): void {
    this.remark(message, 'pki: ', styled('yellow', 'warning: '));
  }

  error(message: string, hint?: string): void {
    this.remark(message, 'pki: ', styled('red', 'error: '));
    if (hint) this.hint(hint);
  }

  /** Draws a bar in a terminal, once work has gone on long enough to wonder about. */
  readonly progress: Progress = (label, done, total) => {
    if (!this.streams.stderr.isTTY) return;
    if (done >= total) return this.#clearBar();
    if (Date.now() < this.#nextDraw) return;
    this.#nextDraw = Date.now() + 100;
    const bar = '#'.repeat(Math.floor((done / total) * PROGRESS_CELLS)).padEnd(PROGRESS_CELLS, '-');
    // A line that wrapped could not be drawn over.
    const line = `${label} [${bar}] ${done}/${total}`.slice(0, columnsOf(this.streams.stderr) - 1);
    this.streams.stderr.write(`\r${line}\x1b[K`);
    this.#barShown = true;
  };

  #clearBar(): void {
    if (this.#barShown) this.streams.stderr.write('\r\x1b[K');
    this.#barShown = false;
  }

  #writeProse(output: Output, lead: Span[], words: string[], hanging: string): void {
    const width = Math.min(columnsOf(output), output.isTTY ? WIDEST : Infinity);
    const rows = fill(words, width - lead.map(textOf).join('').length, width - hanging.length);
    rows.forEach((row, i) => this.#writeLine(output, [...(i > 0 ? [hanging] : lead), row]));
  }

  #writeLine(output: Output, spans: Span[]): void {
    this.#clearBar();
    const { NO_COLOR, TERM } = this.streams.env;
    const coloured = output.isTTY && !NO_COLOR && TERM !== 'dumb';
    const paint = (span: Span): string =>
      coloured && typeof span !== 'string'
        ? styleText(span.style, textOf(span), { validateStream: false })
        : textOf(span);
    output.write(`${spans.map(paint).join('')}\n`);
  }
}
