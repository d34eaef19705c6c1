import { isDeepStrictEqual } from 'node:util';
import { groupBy } from '../support/collections.ts';
import { PkiError, unlessDamaged } from '../support/errors.ts';
import { applyToValue, type YamlEdit } from './edit-model.ts';
import { decodeYaml, encodeLike } from './encoding.ts';
import { parseDocuments, parseWithEvents } from './read.ts';
import type { Dialect } from './source.ts';
import { spliceScalars } from './splice-scalars.ts';

/**
 * The bytes of a YAML or JSON file after `edits`, with its encoding, comments, order and style.
 * They are read back first, and must mean exactly what the edits say.
 */
export async function editYaml(
  bytes: Buffer,
  file: string,
  dialect: Dialect,
  edits: YamlEdit[],
): Promise<Buffer> {
  const text = decodeYaml(bytes, file);
  const { documents, events } = parseWithEvents(text, file, dialect);
  const first = documents.findIndex(({ value }) => value !== null);
  const placed = edits.map((edit) => ({ ...edit, document: edit.document ?? first }));
  const byDocument = groupBy(placed, ({ document }) => document);
  const intended = documents.map(({ value }, i) => applyToValue(value, byDocument.get(i) ?? []));
  const readsBack = (edited: string): boolean => {
    const found = unlessDamaged(() => parseDocuments(edited, file, dialect));
    return isDeepStrictEqual(
      found?.map(({ value }) => value),
      intended,
    );
  };

  if (first >= 0) {
    const spliced = events && spliceScalars(text, events, placed);
    if (spliced !== undefined && readsBack(spliced)) return encodeLike(bytes, spliced);

    const { editDocuments } = await import('./edit-document.ts');
    // Keep the aliases, unless an edit would then also change another entry through one.
    for (const expandAliases of [false, true]) {
      const edited = editDocuments(text, file, byDocument, { dialect, expandAliases });
      if (readsBack(edited)) return encodeLike(bytes, edited);
    }
  }
  throw new PkiError('UNSUPPORTED', `${file}: cannot be edited without changing other values`, {
    hint: 'make this change by hand, or write the file in plainer YAML',
  });
}
