import { PkiError } from '../support/errors.ts';

export interface PemBlock {
  label: string;
  der: Buffer;
  /** The block as written, from `-----BEGIN` to the end of the END marker, and where that is. */
  text: string;
  start: number;
  end: number;
  line: number;
}

const MARKER = /-----(BEGIN|END) ([\w .#]{1,64})-----/g;
const HEADER = /^[ \t]*[\w-]+:.*$/gm;

/** Every PEM block in `text`, whatever stands around them. A damaged block is an error. */
export function readPemBlocks(text: string): PemBlock[] {
  const blocks: PemBlock[] = [];
  let open: RegExpExecArray | undefined;
  let line = 1;
  let nextBreak = text.indexOf('\n');
  const damaged = (cause: string): PkiError =>
    new PkiError('INVALID_SYNTAX', `line ${line}: the ${open![2]} block ${cause}`);

  for (const marker of text.matchAll(MARKER)) {
    if (!open) {
      if (marker[1] === 'BEGIN') open = marker;
      for (; nextBreak >= 0 && nextBreak < marker.index; line++) {
        nextBreak = text.indexOf('\n', nextBreak + 1);
      }
      continue;
    }
    if (marker[1] !== 'END' || marker[2] !== open[2]) break;
    const inside = text.slice(open.index + open[0].length, marker.index);
    const body = inside.includes(':') ? inside.replace(HEADER, '') : inside;
    if (/[^A-Za-z0-9+/=\s]/.test(body)) throw damaged('is not base64');
    const [start, end] = [open.index, marker.index + marker[0].length];
    const der = Buffer.from(body, 'base64');
    blocks.push({ label: open[2]!, der, text: text.slice(start, end), start, end, line });
    open = undefined;
  }
  if (open) throw damaged('has no END line');
  return blocks;
}

export function toPem(label: string, der: Buffer): string {
  const base64 = der.toString('base64');
  const lines = [`-----BEGIN ${label}-----`];
  for (let i = 0; i < base64.length; i += 64) lines.push(base64.slice(i, i + 64));
  lines.push(`-----END ${label}-----\n`);
  return lines.join('\n');
}

/**
 * Whether `bytes` are DER rather than text: a SEQUENCE tag, soon followed by a byte that is not
 * text.
 */
export function isDer(bytes: Uint8Array): boolean {
  return bytes[0] === 0x30 && bytes.subarray(1, 6).some((byte) => byte < 0x09 || byte >= 0x80);
}
