import { createPrivateKey } from 'node:crypto';
import type { Copy, PemContainer, InventoryFile, KeyCopy } from '../../inventory/model.ts';
import { getOrAdd } from '../../support/collections.ts';
import { applySplices, type Splice } from '../../support/splices.ts';
import { readPemBlocks } from '../../x509/pem.ts';
import type { YamlEdit } from '../../yaml/edit-model.ts';
import { type KeyPath, valueAt } from '../../yaml/source.ts';
import { fieldEdit, renderEditedFields } from './embedded.ts';
import { checkpoint } from '../../support/abort.ts';
import { isEncryptedKey } from '../../x509/keys.ts';
import type { Draft } from '../../cluster/draft.ts';

interface FileEdits {
  reason: string;
  precious?: boolean;
  containers: Map<PemContainer, Map<number, Splice>>;
  /** A manifest's new values, by document and key path. */
  fields: Map<string, YamlEdit>;
  /** The complete new text of a file that holds no credential. */
  text?: string;
}

/**
 * Edits scanned files in place, and keeps every byte around each edit. The offsets come from the
 * scan, so all edits to a file are collected and written to the draft together.
 */
export class InPlaceEditor {
  readonly #edits = new Map<InventoryFile, FileEdits>();

  /** Replaces a copy with `pem`, which may hold several blocks. An empty text deletes the copy. */
  replace({ container, start, end }: Copy, pem: string, reason: string): void {
    const { bytes, encoding } = container;
    const lineEnd = /^\r?\n/.exec(bytes.toString('latin1', end, end + 2))?.[0] ?? '';
    const usesCrlf = encoding === 'pem' && bytes.subarray(start, end).includes('\r\n');
    const text =
      encoding === 'der'
        ? readPemBlocks(pem)[0]!.der.toString('latin1')
        : usesCrlf
          ? pem.trimEnd().replaceAll('\n', '\r\n')
          : pem.trimEnd();
    const splices = getOrAdd(
      this.#pendingEdits(container.file, reason).containers,
      container,
      () => new Map(),
    );
    splices.set(start, { start, end: text ? end : end + lineEnd.length, text });
  }

  /** Puts a key in the place of another, in that one's format. */
  replaceKey(copy: KeyCopy, pem: string, reason: string, precious: boolean = false): void {
    const toPkcs8 = copy.key.format === 'pkcs8' && !copy.key.encrypted && !isEncryptedKey(pem);
    const text = toPkcs8 ? createPrivateKey(pem).export({ type: 'pkcs8', format: 'pem' }) : pem;
    this.replace(copy, text as string, reason);
    this.#pendingEdits(copy.file, reason).precious ||= precious;
  }

  /** Edits one text in a manifest. Says whether that changed it. */
  editField(
    file: InventoryFile,
    document: number,
    path: KeyPath,
    edit: (text: string) => string,
    reason: string,
  ): boolean {
    const fieldId = JSON.stringify([document, path]);
    const before =
      this.#edits.get(file)?.fields.get(fieldId)?.value ??
      valueAt(file.documents![document]!.value, path);
    const value = typeof before === 'string' ? edit(before) : before;
    if (value !== before)
      this.#pendingEdits(file, reason).fields.set(fieldId, { document, path, value });
    return value !== before;
  }

  /** Edits a unit's text. Says whether that changed it. */
  editText(file: InventoryFile, edit: (text: string) => string, reason: string): boolean {
    const before = this.#edits.get(file)?.text ?? file.bytes.toString('latin1');
    const after = edit(before);
    if (after !== before) this.#pendingEdits(file, reason).text = after;
    return after !== before;
  }

  /** The PEM containers that have been edited. */
  editedContainers(): PemContainer[] {
    return [...this.#edits.values()].flatMap(({ containers }) => [...containers.keys()]);
  }

  /** Drafts the edited files, except those that the plan has already replaced or deleted. */
  async writeTo(draft: Draft): Promise<void> {
    for (const [file, edits] of this.#edits) {
      await checkpoint();
      if (file.names.some((name) => draft.wasWritten(name))) continue;
      const options = { precious: edits.precious, realPath: file.realPath };
      draft.write(file.names[0]!, await render(file, edits), edits.reason, options);
    }
  }

  #pendingEdits(file: InventoryFile, reason: string): FileEdits {
    return getOrAdd(this.#edits, file, () => ({
      reason,
      containers: new Map(),
      fields: new Map(),
    }));
  }
}

async function render(
  file: InventoryFile,
  { containers, fields, text }: FileEdits,
): Promise<Buffer> {
  if (text !== undefined) return Buffer.from(text, 'latin1');
  const edits = [...fields.values()];
  for (const [container, splices] of containers) {
    const spliced = applySplices(container.bytes.toString('latin1'), [...splices.values()]);
    const bytes = Buffer.from(spliced, 'latin1');
    if (bytes.equals(container.bytes)) continue;
    if (!container.embedded) return container.base64 ? encodeBase64Like(file.bytes, bytes) : bytes;
    edits.push(fieldEdit(container, bytes));
  }
  return edits.length > 0 ? renderEditedFields(file, edits) : file.bytes;
}

/** `bytes` in base64, in lines as long as those of `old`. */
function encodeBase64Like(old: Buffer, bytes: Buffer): Buffer {
  const text = old.toString();
  const [, first, lineEnd] = /(\S+)(\r?\n)\S/.exec(text) ?? [];
  const base64 = bytes.toString('base64');
  const lines = first ? base64.match(new RegExp(`.{1,${first.length}}`, 'g'))! : [base64];
  return Buffer.from(lines.join(lineEnd) + text.slice(text.trimEnd().length));
}
