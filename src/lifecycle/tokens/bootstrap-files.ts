import { existsSync, readdirSync } from 'node:fs';
import { join } from 'node:path';
import { readManifests } from '../../yaml/manifests.ts';
import { readBytes } from '../../support/files.ts';
import { type BootstrapSecret, readBootstrapSecret } from '../../tokens/bootstrap.ts';

export function listBootstrapTokenFiles(folder: string): string[] {
  if (!existsSync(folder)) return [];
  return readdirSync(folder)
    .filter((name) => /^bootstrap-token-.*\.yaml$/.test(name))
    .sort()
    .map((name) => join(folder, name));
}

export function readBootstrapSecrets(files: string[]): (BootstrapSecret & { path: string })[] {
  return files.flatMap((path) =>
    readManifests(readBytes(path), path).flatMap(({ value }) => {
      const secret = readBootstrapSecret(value);
      return secret ? [{ ...secret, path }] : [];
    }),
  );
}
