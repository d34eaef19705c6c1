import { getOrAdd } from '../support/collections.ts';
import type { Defined, KubeconfigFile } from './load.ts';

/** The names of one kind of entry in a merge's target, and where each incoming entry went. */
export class NameTable {
  readonly #ids = new Map<string, number>();
  /** By meaning: its number, and the first name that had it. */
  readonly #meanings = new Map<string, { id: number; name: string }>();
  readonly #lastNumber = new Map<string, number>();
  /** By incoming name, then by source. */
  readonly #placed = new Map<string, Map<KubeconfigFile, string>>();
  readonly #reserved: Set<string>;

  /** No entry is renamed to one of `incoming`, whose own entries have yet to arrive. */
  constructor(incoming: string[]) {
    this.#reserved = new Set(incoming);
  }

  add(name: string, meaning: string): void {
    const known = getOrAdd(this.#meanings, meaning, () => ({ id: this.#meanings.size + 1, name }));
    this.#ids.set(name, known.id);
  }

  /** Equal for the names of equal entries. */
  idOf(name: unknown): number | undefined {
    return this.#ids.get(name as string);
  }

  /** Its own name if that is free or means the same; else an equal entry's; else a numbered one. */
  place({ name: wanted, file }: Defined, meaning: string): { name: string; isNew: boolean } {
    const taken = this.#ids.get(wanted);
    const equal = this.#meanings.get(meaning);
    const keeps = taken === undefined || taken === equal?.id;
    const name = keeps ? wanted : (equal?.name ?? this.#numbered(wanted));
    const isNew = !this.#ids.has(name);
    this.add(name, meaning);
    getOrAdd(this.#placed, wanted, () => new Map()).set(file, name);
    return { name, isNew };
  }

  /** What a name in `file` is now. If `file` does not define it, it is the first source's that does. */
  translate(file: KubeconfigFile, name: unknown): string | undefined {
    const bySource = this.#placed.get((name ?? '') as string);
    return bySource?.get(file) ?? bySource?.values().next().value;
  }

  #numbered(base: string): string {
    for (let number = (this.#lastNumber.get(base) ?? 1) + 1; ; number++) {
      const name = `${base}-${number}`;
      if (this.#ids.has(name) || this.#reserved.has(name)) continue;
      this.#lastNumber.set(base, number);
      return name;
    }
  }
}
