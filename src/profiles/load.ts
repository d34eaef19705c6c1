import { existsSync, readdirSync } from 'node:fs';
import { basename, join } from 'node:path';
import type * as v from 'valibot';
import { getOrAdd, unique } from '../support/collections.ts';
import { PkiError } from '../support/errors.ts';
import { decodeText, readIfPresent, readText } from '../support/files.ts';
import { packagePath } from '../support/package.ts';
import { didYouMean } from '../support/did-you-mean.ts';
import { type LocatedValue, validate } from '../yaml/validate.ts';
import { parseDocument, documentFromValue } from '../yaml/read.ts';
import { profileSchema } from './schema.ts';

export type Profile = v.InferOutput<typeof profileSchema> & { source: LocatedValue };

export function parseProfile(source: LocatedValue): Profile {
  return { ...validate(profileSchema, source, 'INVALID_PROFILE'), source };
}

export function readProfileFile(path: string): Profile {
  return parseProfile(parseDocument(readText(path), path));
}

/** The built-in profiles, each replaced by a file of its name in the cluster folder's `profiles/`. */
export class Profiles {
  readonly #clusterDir: string | undefined;
  readonly #readOwn: (file: string) => Buffer | undefined;
  readonly #loaded = new Map<string, Profile>();

  /** `readOwn` reads a path in the cluster folder, for one that is not yet on disk. */
  constructor(clusterDir?: string, readOwn?: (file: string) => Buffer | undefined) {
    this.#clusterDir = clusterDir;
    this.#readOwn = readOwn ?? ((file) => readIfPresent(join(clusterDir!, file)));
  }

  names(): string[] {
    const files = [...this.#ownFiles(), ...readdirSync(packagePath('profiles'))];
    return unique(
      files.filter((file) => file.endsWith('.json')).map((file) => file.slice(0, -'.json'.length)),
    ).sort();
  }

  get(name: string): Profile {
    return getOrAdd(this.#loaded, name, () => {
      const file = `profiles/${basename(name)}.json`;
      const own = this.#clusterDir === undefined ? undefined : this.#readOwn(file);
      if (!own) this.#refuseMisspelledFile(name);
      const bytes = basename(name) === name && (own ?? readIfPresent(packagePath(file)));
      if (!bytes) {
        throw new PkiError('NOT_FOUND', `unknown profile "${name}"`, {
          hint: didYouMean(name, this.names()),
        });
      }
      const text = decodeText(bytes);
      if (own) return parseProfile(parseDocument(text, join(this.#clusterDir!, file)));
      return parseProfile(documentFromValue(JSON.parse(text), () => text, `built-in ${file}`));
    });
  }

  #ownFiles(): string[] {
    const folder = this.#clusterDir && join(this.#clusterDir, 'profiles');
    return folder && existsSync(folder) ? readdirSync(folder) : [];
  }

  /** A file that was meant to replace a profile must not be passed over for its spelling. */
  #refuseMisspelledFile(name: string): void {
    const intendedName = (file: string): string =>
      file
        .toLowerCase()
        .replaceAll('_', '-')
        .replace(/(\.(json|ya?ml|txt))+$/, '');
    const file = this.#ownFiles().find((own) => intendedName(own) === name);
    if (!file) return;
    const path = join(this.#clusterDir!, 'profiles', file);
    throw new PkiError('INVALID_PROFILE', `${path}: would not be read as the profile "${name}"`, {
      hint: `the profile is a readable file named ${name}.json`,
    });
  }
}
