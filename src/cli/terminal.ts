import { styleText } from 'node:util';
import type { Progress } from '../support/progress.ts';
import { hideSecrets, withSafeWarnings } from '../support/secrets.ts';
import { printable } from '../support/text.ts';
import { wrapWords, splitKeepingCommands, splitForWrapping } from './views/wrap.ts';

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

const spanText = (span: Span): string => printable(typeof span === 'string' ? span : span.text);
const MAX_TEXT_WIDTH = 100;
const outputWidth = (output: Output): number =>
  output.isTTY ? output.columns || MAX_TEXT_WIDTH : Infinity;
const PROGRESS_DELAY_MS = 300;
const PROGRESS_CELLS = 24;

/** Wraps a cell to `width`. It stays on one line if one of its words would overflow anyway. */
function wrapCell(cell: Span, width: number): Span[] {
  if (spanText(cell).length <= width) return [cell];
  const rows = wrapWords(splitForWrapping(spanText(cell)), width);
  if (rows.some((row) => row.length > width)) return [cell];
  return typeof cell === 'string' ? rows : rows.map((row) => styled(cell.style, row));
}

/** All output: results to standard output; progress, warnings and errors to standard error. */
export class Terminal {
  readonly streams: Streams;
  #nextDrawTime = Date.now() + PROGRESS_DELAY_MS;
  #isProgressShown = false;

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
    const hangingIndent = ' '.repeat(indent.length + (label ? 2 : 0));
    this.#writeProse(this.streams.stdout, [indent, label], splitForWrapping(text), hangingIndent);
  }

  /** Rows in aligned columns. In a terminal, a row's last cell wraps within its column. */
  table(rows: Span[][], indent: string = ''): void {
    const widths: number[] = [];
    for (const row of rows) {
      row.forEach((cell, i) => (widths[i] = Math.max(widths[i] ?? 0, spanText(cell).length)));
    }
    for (const row of rows) {
      const last = row.findLastIndex((cell) => spanText(cell) !== '');
      const gap = (cell: Span, i: number): string =>
        ' '.repeat(widths[i]! - spanText(cell).length + 2);
      const prefix = [
        indent,
        ...row.slice(0, Math.max(last, 0)).flatMap((cell, i) => [cell, gap(cell, i)]),
      ];
      const start = prefix.map(spanText).join('').length;
      wrapCell(row[last] ?? '', outputWidth(this.streams.stdout) - start).forEach((text, i) =>
        this.line(...(i > 0 ? [' '.repeat(start)] : prefix), text),
      );
    }
  }

  json(value: unknown): void {
    const text = JSON.stringify(withSafeWarnings(value), null, 2);
    // JSON escapes only the first 32 control characters.
    this.data(`${text.split('\n').map(printable).join('\n')}\n`);
  }

  /** Prints a result for another program, byte for byte. */
  data(data: string | Uint8Array): void {
    this.#clearProgress();
    this.streams.stdout.write(data);
  }

  /** A line on standard error, beside a result that another program reads. */
  stderrLine(...spans: Span[]): void {
    this.#writeLine(this.streams.stderr, spans);
  }

  /** Prose on standard error, wrapped at a terminal's width. */
  stderrParagraph(text: string, ...prefix: Span[]): void {
    this.#writeProse(this.streams.stderr, prefix, splitForWrapping(text), '  ');
  }

  /** Prints what to do next. A command in the text stays on one line, so that it can be copied. */
  hint(text: string): void {
    this.#writeProse(this.streams.stderr, ['pki: hint: '], splitKeepingCommands(text), '  ');
  }

  warn(message: string): void {
    this.stderrParagraph(hideSecrets(message), 'pki: ', styled('yellow', 'warning: '));
  }

  error(message: string, hint?: string): void {
    this.stderrParagraph(hideSecrets(message), 'pki: ', styled('red', 'error: '));
    if (hint) this.hint(hint);
  }

  /** Draws a progress bar in a terminal, after a short delay so that quick commands show none. */
  readonly progress: Progress = (label, done, total) => {
    if (!this.streams.stderr.isTTY) return;
    if (done >= total) return this.#clearProgress();
    if (Date.now() < this.#nextDrawTime) return;
    this.#nextDrawTime = Date.now() + 100;
    const bar = '#'.repeat(Math.floor((done / total) * PROGRESS_CELLS)).padEnd(PROGRESS_CELLS, '-');
    // The line is cut to fit, because a wrapped line cannot be redrawn.
    const line = `${label} [${bar}] ${done}/${total}`.slice(
      0,
      outputWidth(this.streams.stderr) - 1,
    );
    this.streams.stderr.write(`\r${line}\x1b[K`);
    this.#isProgressShown = true;
  };

  #clearProgress(): void {
    if (this.#isProgressShown) this.streams.stderr.write('\r\x1b[K');
    this.#isProgressShown = false;
  }

  #writeProse(output: Output, prefix: Span[], words: string[], hangingIndent: string): void {
    const width = Math.min(outputWidth(output), output.isTTY ? MAX_TEXT_WIDTH : Infinity);
    const rows = wrapWords(
      words,
      width - prefix.map(spanText).join('').length,
      width - hangingIndent.length,
    );
    rows.forEach((row, i) => this.#writeLine(output, [...(i > 0 ? [hangingIndent] : prefix), row]));
  }

  #writeLine(output: Output, spans: Span[]): void {
    this.#clearProgress();
    const { NO_COLOR, TERM } = this.streams.env;
    const coloured = output.isTTY && !NO_COLOR && TERM !== 'dumb';
    const paint = (span: Span): string =>
      coloured && typeof span !== 'string'
        ? styleText(span.style, spanText(span), { validateStream: false })
        : spanText(span);
    output.write(`${spans.map(paint).join('')}\n`);
  }
}
