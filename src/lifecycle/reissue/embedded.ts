import { isUtf8 } from 'node:buffer';
import type { Holder, InventoryFile } from '../../inventory/model.ts';
import { groupBy } from '../../support/collections.ts';
import { PkiError } from '../../support/errors.ts';
import type { KeyPath } from '../../yaml/read.ts';

/** A kubeconfig's or manifest's bytes with new values in some fields, and all else as it was. */
export async function withFields(
  file: InventoryFile,
  values: Map<Holder, string>,
): Promise<Buffer> {
  const replaced = replaceVerbatim(file, values);
  if (replaced !== undefined) return Buffer.from(replaced, 'latin1');
  if (!isUtf8(file.bytes)) throw new PkiError('INVALID_SYNTAX', `${file.path}: not UTF-8 text`);
  const spliced = await replaceScalars(file, values);
  if (spliced !== undefined) return Buffer.from(spliced);
  if (!file.kubeconfig) {
    throw new PkiError('UNSUPPORTED', `${file.path}: a certificate is shared by a YAML alias`, {
      hint: 'write the value out in each place',
    });
  }
  const { renderEdited } = await import('../../yaml/edit-document.ts');
  const edits = Array.from(values, ([holder, value]) => ({ path: pathOf(holder), value }));
  return Buffer.from(renderEdited({ ...file.kubeconfig, bytes: file.bytes }, edits));
}

const pathOf = (holder: Holder): KeyPath => holder.embedded!.keyPath;

function oldValue(holder: Holder): string {
  const { kubeconfig, documents } = holder.file;
  const { value } = kubeconfig?.source ?? documents![holder.embedded!.document]!;
  return pathOf(holder).reduce((inner, step) => (inner as never)[step], value) as string;
}

/** Needs no parsing: each old value is base64 on one line, and stands nowhere else in the file. */
function replaceVerbatim(file: InventoryFile, values: Map<Holder, string>): string | undefined {
  const text = file.bytes.toString('latin1');
  const splices: Splice[] = [];
  // A search for each field is cheaper than parsing only while they are few.
  if (values.size > 16) return undefined;
  for (const [old, holders] of groupBy(values.keys(), oldValue)) {
    const value = values.get(holders[0]!)!;
    if (holders.some((holder) => !holder.base64 || values.get(holder) !== value)) return undefined;
    const before = splices.length;
    for (let start = -1; (start = text.indexOf(old, start + 1)) >= 0;) {
      const end = start + old.length;
      if (!/[\s"']/.test(text[start - 1]!) || /[\w+/=]/.test(text[end] ?? '')) continue;
      splices.push({ start, end, text: value });
    }
    if (splices.length - before !== holders.length) return undefined;
  }
  return applySplices(text, splices);
}

/** Writes each value over its scalar, in that scalar's style. Nothing if one has an alias. */
async function replaceScalars(
  file: InventoryFile,
  values: Map<Holder, string>,
): Promise<string | undefined> {
  const { isScalar, parseAllDocuments } = await import('yaml');
  const text = file.bytes.toString();
  const documents = parseAllDocuments(text, { uniqueKeys: false });
  const splices: Splice[] = [];
  for (const [holder, value] of values) {
    const node = documents[holder.embedded!.document]?.getIn(pathOf(holder), true);
    if (!isScalar(node) || node.anchor) return undefined;
    const [start, end] = node.range!;
    const old = text.slice(start, end);
    const [, header, lineEnd, indent] = /^([|>].*)(\r?\n)( +)/.exec(old) ?? [];
    if (header && (holder.base64 || header.startsWith('|'))) {
      const lines = value.trimEnd().split(/\r?\n/);
      const block = [header, ...lines.map((line) => indent + line)].join(lineEnd);
      splices.push({ start, end: start + old.trimEnd().length, text: block });
    } else {
      const quote = /^["']?/.exec(old)![0];
      const scalar = holder.base64 ? quote + value + quote : JSON.stringify(value);
      splices.push({ start, end: start + old.trimEnd().length, text: scalar });
    }
  }
  return applySplices(text, splices);
}

export interface Splice {
  start: number;
  end: number;
  text: string;
}

export function applySplices(text: string, splices: Splice[]): string {
  let [result, offset] = ['', 0];
  for (const splice of splices.toSorted((a, b) => a.start - b.start)) {
    result += text.slice(offset, splice.start) + splice.text;
    offset = splice.end;
  }
  return result + text.slice(offset);
}
