import { isDeepStrictEqual } from 'node:util';
import type { PemContainer, InventoryFile } from '../../inventory/model.ts';
import type { YamlEdit } from '../../yaml/edit-model.ts';
import { valueAt } from '../../yaml/source.ts';

/** The edit that puts `bytes` in a field of a kubeconfig or a manifest. */
export function fieldEdit({ file, embedded, base64 }: PemContainer, bytes: Buffer): YamlEdit {
  const { document, keyPath: path } = embedded!;
  if (!base64) return { document, path, value: bytes.toString() };
  const source = file.kubeconfig?.source ?? file.documents![document]!;
  // A value that is written as a block, after `|`, ends in a line feed.
  const ending = (valueAt(source.value, path) as string).endsWith('\n') ? '\n' : '';
  return { document, path, value: bytes.toString('base64') + ending };
}

/** Identical files share one buffer and usually get the same edits, so the result is reused. */
const lastEdited = new WeakMap<Buffer, { edits: YamlEdit[]; content: Buffer }>();

/** A kubeconfig's or manifest's bytes with new values in some fields, and all else as it was. */
export async function renderEditedFields(
  { bytes, path }: InventoryFile,
  edits: YamlEdit[],
): Promise<Buffer> {
  const last = lastEdited.get(bytes);
  if (last && isDeepStrictEqual(last.edits, edits)) return last.content;
  const { editYaml } = await import('../../yaml/edit.ts');
  const content = await editYaml(bytes, path, 'kubernetes', edits);
  lastEdited.set(bytes, { edits, content });
  return content;
}
