import { PkiError } from '../support/errors.ts';

type Encoding = 'utf-8' | 'utf-16le' | 'utf-16be';

/** YAML names its encoding by a byte order mark. Windows PowerShell's `>` writes UTF-16. */
export function yamlEncoding([first, second]: Uint8Array): Encoding {
  if (first === 0xff && second === 0xfe) return 'utf-16le';
  return first === 0xfe && second === 0xff ? 'utf-16be' : 'utf-8';
}

/** The text of a YAML file, without its byte order mark. */
export function decodeYaml(bytes: Uint8Array, file: string): string {
  const encoding = yamlEncoding(bytes);
  try {
    return new TextDecoder(encoding, { fatal: true }).decode(bytes);
  } catch (cause) {
    const message = `${file}: not ${encoding.toUpperCase()} text`;
    const hint = 'Kubernetes refuses such a file too: save it as UTF-8';
    throw new PkiError('INVALID_SYNTAX', message, { hint, cause });
  }
}

/** `text` in the encoding of `original`, with a byte order mark if that has one. */
export function encodeLike(original: Buffer, text: string): Buffer {
  const encoding = yamlEncoding(original);
  if (encoding === 'utf-8') {
    return Buffer.from(original.toString('utf8', 0, 3) === '\uFEFF' ? `\uFEFF${text}` : text);
  }
  const bytes = Buffer.from(`\uFEFF${text}`, 'utf16le');
  return encoding === 'utf-16be' ? bytes.swap16() : bytes;
}
