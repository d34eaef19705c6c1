import { CsvError, parse } from 'csv-parse/sync';
import { PkiError } from '../support/errors.ts';

/** A record, and the bytes of the file that it takes up, with its line ending. */
export interface CsvRecord {
  fields: string[];
  line: number;
  start: number;
  end: number;
}

export interface CsvFile {
  records: CsvRecord[];
  /** The line of a record with a misplaced quote. Nothing from there on is read. */
  badQuoteLine?: number;
}

const [LF, CR] = [0x0a, 0x0d];
/** This allows four rows for each node of the largest supported cluster. */
const MAX_ROWS = 200_000;

/** Reads as Go's encoding/csv does: no comments, no trimming, and a byte order mark is text. */
export function readCsv(bytes: Buffer, file: string): CsvFile {
  const records: CsvRecord[] = [];
  let [offset, line] = [0, 1];
  const advanceTo = (end: number): void => {
    for (; offset < end; offset++) if (bytes[offset] === LF) line++;
  };
  const skipEmptyLines = (): void => {
    while (bytes[offset] === LF || (bytes[offset] === CR && bytes[offset + 1] === LF)) {
      advanceTo(offset + 1);
    }
  };
  // Go drops a carriage return that ends the file.
  const body = bytes.at(-1) === CR ? bytes.subarray(0, -1) : bytes;
  try {
    parse(body, {
      record_delimiter: ['\r\n', '\n'],
      relax_column_count: true,
      skip_empty_lines: true,
      on_record(values: string[], { bytes: consumed }) {
        if (records.length === MAX_ROWS) {
          throw new PkiError('INPUT_TOO_LARGE', `${file}: over the limit of ${MAX_ROWS} rows`);
        }
        skipEmptyLines();
        const end = consumed === body.length ? bytes.length : consumed;
        const fields = values.map((value) => value.replaceAll('\r\n', '\n'));
        records.push({ fields, line, start: offset, end });
        advanceTo(end);
        return null;
      },
    });
  } catch (error) {
    // The library's message quotes the field, which may be a secret.
    if (!(error instanceof CsvError)) throw error;
    skipEmptyLines();
    return { records, badQuoteLine: line };
  }
  return { records };
}
