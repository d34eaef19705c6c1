import { basename } from 'node:path';
import type { InventoryFile } from '../../inventory/model.ts';
import { type KeyPath, valueAt } from '../../yaml/source.ts';
import type { InPlaceEditor } from '../reissue/in-place-editor.ts';

/** Makes `--flag` name the file `newFileName`, in the same folder as `currentPath`. */
export interface FlagEdit {
  flag: string;
  currentPath: string;
  newFileName: string;
}

/** Edits a systemd unit, an environment file or a script. Says whether the flag is in it. */
export function editUnitFlag(editor: InPlaceEditor, file: InventoryFile, edit: FlagEdit): boolean {
  return editor.editText(file, (text) => editCommandLine(text, edit), describeEdit(edit));
}

/** Edits the commands of a static pod's containers. Says whether the flag is in one. */
export function editPodFlag(editor: InPlaceEditor, file: InventoryFile, edit: FlagEdit): boolean {
  const edited = (file.documents ?? []).flatMap(({ value }, document) =>
    itemPaths(value, ['spec', 'containers']).flatMap((container) => {
      const words = ['command', 'args'].flatMap((key) => itemPaths(value, [...container, key]));
      return words.filter((path, index) => {
        // The flag's value may be the next word.
        const previous = index > 0 ? String(valueAt(value, words[index - 1]!)) : '';
        const isValue = previous.replaceAll('_', '-') === `--${edit.flag}`;
        const flag = isValue ? `--${edit.flag}=` : '';
        const editWord = (word: string): string =>
          editCommandLine(flag + word, edit).slice(flag.length);
        return editor.editField(file, document, path, editWord, describeEdit(edit));
      });
    }),
  );
  return edited.length > 0;
}

function itemPaths(value: unknown, path: KeyPath): KeyPath[] {
  const list = valueAt(value, path);
  return Array.isArray(list) ? list.map((_, index) => [...path, index]) : [];
}

function editCommandLine(line: string, { flag, currentPath, newFileName }: FlagEdit): string {
  const old = basename(currentPath).replace(/[^\w-]/g, '\\$&');
  const value = new RegExp(
    `(--${flag.replaceAll('-', '[-_]')}[=\\s"'\\\\]+(?:[^\\s"']*/)?)${old}(?![^\\s"'\\\\])`,
    'g',
  );
  return line.replace(value, (_, before: string) => before + newFileName);
}

const describeEdit = ({ flag, newFileName }: FlagEdit): string => `--${flag} names ${newFileName}`;
