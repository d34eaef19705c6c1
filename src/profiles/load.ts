import { existsSync, readdirSync } from 'node:fs';
import { join } from 'node:path';
import type * as v from 'valibot';
import { getOrAdd, unique } from '../support/collections.ts';
import { PkiError } from '../support/errors.ts';
import { readText } from '../support/files.ts';
import { packagePath } from '../support/package.ts';
import { didYouMean } from '../support/suggest.ts';
import { type Source, validate } from '../support/validate.ts';
import { parseDocument } from '../support/yaml.ts';
import { profileSchema } from './schema.ts';

export type Profile = v.InferOutput<typeof profileSchema> & { source: Source };

export function parseProfile(source: Source): Profile {
  return { ...validate(profileSchema, source, 'INVALID_PROFILE'), source };
}

export function readProfileFile(path: string): Profile {
  return parseProfile(parseDocument(readText(path), path));
}

/** The built-in profiles, each replaced by a file of its name in the cluster folder's `profiles/`. */
export class Profiles {
  readonly #folders: string[];
  readonly #loaded = new Map<string, Profile>();

  constructor(clusterDir?: string) {
    const own = clusterDir === undefined ? [] : [join(clusterDir, 'profiles')];
    this.#folders = [...own.filter(existsSync), packagePath('profiles')];
  }

  names(): string[] {
    const files = this.#folders.flatMap((folder) => readdirSync(folder));
    return unique(
      files.filter((file) => file.endsWith('.json')).map((file) => file.slice(0, -5)),
    ).sort();
  }

  get(name: string): Profile {
    return getOrAdd(this.#loaded, name, () => {
      const path = this.#folders.map((folder) => join(folder, `${name}.json`)).find(existsSync);
      if (path && !/[/\\]/.test(name)) return readProfileFile(path);
      throw new PkiError('NOT_FOUND', `unknown profile "${name}"`, {
        hint: didYouMean(name, this.names()),
      });
    });
  }
}
