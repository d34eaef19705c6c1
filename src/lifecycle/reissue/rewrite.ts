import { createPrivateKey } from 'node:crypto';
import type { Copy, Holder, InventoryFile, KeyCopy } from '../../inventory/model.ts';
import type { Write } from '../../store/changes.ts';
import { getOrAdd } from '../../support/collections.ts';
import { readPemBlocks } from '../../x509/pem.ts';
import { applySplices, type Splice, withFields } from './embedded.ts';

/** A change to one file, with the name that the file was reached by and the reason. */
export interface Rewritten extends Write {
  name: string;
  reason: string;
  /** None for a new file. */
  file?: InventoryFile;
}

interface Edits {
  reason: string;
  precious?: boolean;
  holders: Map<Holder, Map<number, Splice>>;
  /** The whole of a file that holds no credential. */
  text?: string;
}

/** Collects new contents for copies of certificates and keys, and keeps every byte around them. */
export class Rewrite {
  readonly #edits = new Map<InventoryFile, Edits>();
  readonly #whole = new Map<string, Rewritten>();

  /** Puts `pem` in the place of a copy: any number of blocks, or with an empty text, none. */
  replace({ holder, start, end }: Copy, pem: string, reason: string): void {
    const { bytes, encoding } = holder;
    const lineEnd = /^\r?\n/.exec(bytes.toString('latin1', end, end + 2))?.[0] ?? '';
    const usesCrlf = encoding === 'pem' && bytes.subarray(start, end).includes('\r\n');
    const text =
      encoding === 'der'
        ? readPemBlocks(pem)[0]!.der.toString('latin1')
        : usesCrlf
          ? pem.trimEnd().replaceAll('\n', '\r\n')
          : pem.trimEnd();
    const splices = getOrAdd(this.#editsOf(holder.file, reason).holders, holder, () => new Map());
    splices.set(start, { start, end: text ? end : end + lineEnd.length, text });
  }

  /** Puts a key in the place of another, in that one's format. */
  replaceKey(copy: KeyCopy, pem: string, reason: string, precious: boolean = false): void {
    const toPkcs8 = copy.key.format === 'pkcs8' && !copy.key.encrypted;
    const text = toPkcs8 ? createPrivateKey(pem).export({ type: 'pkcs8', format: 'pem' }) : pem;
    this.replace(copy, text as string, reason);
    this.#editsOf(copy.file, reason).precious ||= precious;
  }

  /** Edits a manifest's or a unit's text. Says whether that changed it. */
  editText(file: InventoryFile, edit: (text: string) => string, reason: string): boolean {
    const before = this.#edits.get(file)?.text ?? file.bytes.toString('latin1');
    const after = edit(before);
    if (after !== before) this.#editsOf(file, reason).text = after;
    return after !== before;
  }

  /** Creates, replaces or deletes a whole file. */
  write(change: Write, reason: string): void {
    this.#whole.set(change.path, { ...change, name: change.path, reason });
  }

  /** The holders that have a new value. */
  holders(): Holder[] {
    return [...this.#edits.values()].flatMap(({ holders }) => [...holders.keys()]);
  }

  /** The files whose bytes would change. */
  async changes(): Promise<Rewritten[]> {
    const changes = [...this.#whole.values()];
    for (const [file, edits] of this.#edits) {
      if (file.names.some((name) => this.#whole.has(name))) continue;
      const content = await render(file, edits);
      if (content.equals(file.bytes)) continue;
      const { reason, precious } = edits;
      const [path, name] = [file.realPath, file.names[0]!];
      changes.push({ path, name, file, reason, content, precious, expected: file.bytes });
    }
    return changes;
  }

  #editsOf(file: InventoryFile, reason: string): Edits {
    return getOrAdd(this.#edits, file, () => ({ reason, holders: new Map() }));
  }
}

async function render(file: InventoryFile, { holders, text }: Edits): Promise<Buffer> {
  if (text !== undefined) return Buffer.from(text, 'latin1');
  const values = new Map<Holder, string>();
  for (const [holder, splices] of holders) {
    const spliced = applySplices(holder.bytes.toString('latin1'), [...splices.values()]);
    const bytes = Buffer.from(spliced, 'latin1');
    if (bytes.equals(holder.bytes)) continue;
    if (!holder.embedded) return holder.base64 ? wrappedLike(file.bytes, bytes) : bytes;
    values.set(holder, bytes.toString(holder.base64 ? 'base64' : 'utf8'));
  }
  return values.size > 0 ? withFields(file, values) : file.bytes;
}

/** `bytes` in base64, in lines as long as those of `old`. */
function wrappedLike(old: Buffer, bytes: Buffer): Buffer {
  const text = old.toString();
  const [, first, lineEnd] = /(\S+)(\r?\n)\S/.exec(text) ?? [];
  const base64 = bytes.toString('base64');
  const lines = first ? base64.match(new RegExp(`.{1,${first.length}}`, 'g'))! : [base64];
  return Buffer.from(lines.join(lineEnd) + text.slice(text.trimEnd().length));
}
