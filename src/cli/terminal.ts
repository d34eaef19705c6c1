import { styleText } from 'node:util';
import type { Progress } from '../support/progress.ts';
import { printable } from '../support/text.ts';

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
const PROGRESS_DELAY_MS = 300;
const PROGRESS_CELLS = 24;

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
   * Not for commands that people copy.
   */
  paragraph(text: string, indent: string = ''): void {
    this.#writeProse(this.streams.stdout, [indent], text, ' '.repeat(indent.length));
  }

  /** Rows in aligned columns. */
  table(rows: Span[][], indent: string = ''): void {
    const widths: number[] = [];
    for (const row of rows) {
      row.forEach((cell, i) => (widths[i] = Math.max(widths[i] ?? 0, textOf(cell).length)));
    }
    for (const row of rows) {
      const last = row.findLastIndex((cell) => textOf(cell) !== '');
      const gap = (cell: Span, i: number): string =>
        i < last ? ' '.repeat(widths[i]! - textOf(cell).length + 2) : '';
      this.line(indent, ...row.flatMap((cell, i) => [cell, gap(cell, i)]));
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

  warn(message: string): void {
    this.#writeProse(this.streams.stderr, ['pki: ', styled('yellow', 'warning: ')], message, '  ');
  }

  error(message: string, hint?: string): void {
    this.#writeProse(this.streams.stderr, ['pki: ', styled('red', 'error: ')], message, '  ');
    if (hint) this.aside('pki: hint: ', hint);
  }

  /** Draws a bar in a terminal, once work has gone on long enough to wonder about. */
  readonly progress: Progress = (label, done, total) => {
    if (!this.streams.stderr.isTTY) return;
    if (done >= total) return this.#clearBar();
    if (Date.now() < this.#nextDraw) return;
    this.#nextDraw = Date.now() + 100;
    const bar = '#'.repeat(Math.floor((done / total) * PROGRESS_CELLS)).padEnd(PROGRESS_CELLS, '-');
    this.streams.stderr.write(`\r${label} [${bar}] ${done}/${total}\x1b[K`);
    this.#barShown = true;
  };

  #clearBar(): void {
    if (this.#barShown) this.streams.stderr.write('\r\x1b[K');
    this.#barShown = false;
  }

  #writeProse(output: Output, lead: Span[], text: string, hanging: string): void {
    const width = output.isTTY ? Math.min(output.columns || WIDEST, WIDEST) : Infinity;
    let room = width - lead.map(textOf).join('').length;
    let row: string[] = [];
    for (const word of printable(text).split(' ')) {
      if (row.length > 0 && word.length > room) {
        this.#writeLine(output, [...lead, row.join(' ')]);
        [lead, row, room] = [[hanging], [], width - hanging.length];
      }
      row.push(word);
      room -= word.length + 1;
    }
    this.#writeLine(output, [...lead, row.join(' ')]);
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
