import { join } from 'node:path';
import { readBytes } from '../support/files.ts';
import { digest } from './disk.ts';
import { changeIds } from './history.ts';
import { oldContent, readEntries } from './journal.ts';
import type { KeyFileContent } from './kept-keys.ts';
import { historyPath, KEYS_FOLDER, listFolder } from './layout.ts';

/** Each CA, signing or encryption key that the history or `keys/` holds, once. */
export function readFormerKeyFiles(stateDir: string): KeyFileContent[] {
  const found = new Map<string, KeyFileContent>();
  for (const id of changeIds(stateDir)) {
    for (const entry of readEntries(historyPath(stateDir, id))) {
      const content = entry.precious && oldContent(entry);
      if (content) found.set(digest(content), { path: entry.path, content });
    }
  }
  for (const name of listFolder(join(stateDir, KEYS_FOLDER))) {
    const content = readBytes(join(stateDir, KEYS_FOLDER, name));
    found.set(digest(content), { path: name.replace(/^[0-9a-f]{16}-/, ''), content });
  }
  return [...found.values()];
}
