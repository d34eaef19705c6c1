import { getOrAdd } from '../support/collections.ts';
import type { KubeconfigEntry, KubeconfigFile } from './load.ts';

/** The names of one kind of entry in a merge's target, and where each incoming entry went. */
export class NameTable {
  readonly #ids = new Map<string, number>();
  /** For each content key, its ID and the first name that had this content. */
  readonly #byContent = new Map<string, { id: number; name: string }>();
  readonly #lastNumber = new Map<string, number>();
  /**
   * The name that each entry has in the target, by its incoming name and then by its source file.
   */
  readonly #assignedNames = new Map<string, Map<KubeconfigFile, string>>();
  readonly #reserved: Set<string>;

  /** The `incoming` names are reserved, so that no renamed entry takes the name of a later one. */
  constructor(incoming: string[]) {
    this.#reserved = new Set(incoming);
  }

  add(name: string, contentKey: string): void {
    const known = getOrAdd(this.#byContent, contentKey, () => ({
      id: this.#byContent.size + 1,
      name,
    }));
    this.#ids.set(name, known.id);
  }

  /** Two names have the same ID if their entries have the same content. */
  contentId(name: unknown): number | undefined {
    return this.#ids.get(name as string);
  }

  /**
   * Keeps the entry's name if it is free or has the same content. Otherwise uses the name of an
   * equal entry, or else adds a number.
   */
  assignName(
    { name: wanted, file }: KubeconfigEntry,
    contentKey: string,
  ): { name: string; isNew: boolean } {
    const existingId = this.#ids.get(wanted);
    const equal = this.#byContent.get(contentKey);
    const keepsName = existingId === undefined || existingId === equal?.id;
    const name = keepsName ? wanted : (equal?.name ?? this.#nextNumberedName(wanted));
    const isNew = !this.#ids.has(name);
    this.add(name, contentKey);
    getOrAdd(this.#assignedNames, wanted, () => new Map()).set(file, name);
    return { name, isNew };
  }

  /**
   * The target's name for a name in `file`. If `file` does not define it, the first source that
   * does is used.
   */
  translate(file: KubeconfigFile, name: unknown): string | undefined {
    const bySource = this.#assignedNames.get((name ?? '') as string);
    return bySource?.get(file) ?? bySource?.values().next().value;
  }

  #nextNumberedName(base: string): string {
    for (let number = (this.#lastNumber.get(base) ?? 1) + 1; ; number++) {
      const name = `${base}-${number}`;
      if (this.#ids.has(name) || this.#reserved.has(name)) continue;
      this.#lastNumber.set(base, number);
      return name;
    }
  }
}
