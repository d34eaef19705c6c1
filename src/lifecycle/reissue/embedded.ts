import { isDeepStrictEqual } from 'node:util';
import type { Holder, InventoryFile } from '../../inventory/model.ts';
import type { Edit } from '../../yaml/edit-model.ts';
import { valueAt } from '../../yaml/source.ts';

/** The edit that puts `bytes` in a field of a kubeconfig or a manifest. */
export function fieldEdit({ file, embedded, base64 }: Holder, bytes: Buffer): Edit {
  const { document, keyPath: path } = embedded!;
  if (!base64) return { document, path, value: bytes.toString() };
  const source = file.kubeconfig?.source ?? file.documents![document]!;
  // A value that is written as a block, after `|`, ends in a line feed.
  const ending = (valueAt(source.value, path) as string).endsWith('\n') ? '\n' : '';
  return { document, path, value: bytes.toString('base64') + ending };
}

/** Identical files share one buffer and usually get the same edits, so the result is reused. */
const lastEdited = new WeakMap<Buffer, { edits: Edit[]; content: Buffer }>();

/** A kubeconfig's or manifest's bytes with new values in some fields, and all else as it was. */
export async function withFields({ bytes, path }: InventoryFile, edits: Edit[]): Promise<Buffer> {
  const last = lastEdited.get(bytes);
  if (last && isDeepStrictEqual(last.edits, edits)) return last.content;
  const { editYaml } = await import('../../yaml/edit.ts');
  const content = await editYaml(bytes, path, 'kubernetes', edits);
  lastEdited.set(bytes, { edits, content });
  return content;
}
