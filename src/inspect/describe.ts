import { PkiError } from '../support/errors.ts';
import { decodeText } from '../support/files.ts';
import { describeBlock, type Surroundings } from './describe-blocks.ts';
import type { Part } from './describe-documents.ts';
import type { NamedKey } from './describe-tokens.ts';
import { readValue } from '../inventory/inventory.ts';
import type { Item, Place } from './items.ts';
import { fieldOf, type Holder, type InventoryFile, type Problem } from '../inventory/model.ts';

/** Turns files into items. Each format's reader is loaded when it is first met. */
export class Describer {
  readonly items: Item[] = [];
  readonly problems: Problem[] = [];
  readonly #around: Surroundings;
  readonly #keySources: (() => Promise<NamedKey[]>)[];

  /** `keySources` are asked in turn for the key that signed a token. */
  constructor(around: Surroundings, keySources: (() => Promise<NamedKey[]>)[]) {
    this.#around = around;
    this.#keySources = keySources;
  }

  async describe(file: InventoryFile, place: Place = { path: file.path }): Promise<void> {
    const { kind } = file;
    for (const { name, runBy, source, uses } of file.node?.components ?? []) {
      if (source !== file) continue;
      const files = uses
        .filter(({ entry }) => !entry)
        .map(({ flag, written, state }) => ({ flag, path: written!, state }));
      this.items.push({ kind: 'component', ...place, name, runBy, files });
    }
    if (kind === 'credentials') return this.#describeHolder(file.holders[0]!, place);
    if (kind === 'token-file' || kind === 'password-file') {
      this.items.push(
        (await import('./describe-tokens.ts')).describeSecretsFile(file, kind, place),
      );
    } else if (kind === 'jwt') {
      const { describeJwt } = await import('./describe-tokens.ts');
      await this.#attempt(place, async () => [
        await describeJwt(decodeText(file.bytes), place, this.#keySources),
      ]);
    } else if (file.kubeconfig || file.documents) {
      const { partsOfKubeconfig, partsOfManifest } = await import('./describe-documents.ts');
      const parts = file.kubeconfig
        ? partsOfKubeconfig(file, place)
        : partsOfManifest(file, place, this.#around.now);
      for (const part of parts) await this.#describePart(part, place);
    }
  }

  async #describePart(part: Part, outer: Place): Promise<void> {
    if ('item' in part) return void this.items.push(part.item);
    const inner = 'holder' in part ? fieldOf(part.holder) : part.field;
    const place = { path: outer.path, field: [outer.field, inner].filter(Boolean).join(' > ') };
    if ('holder' in part) return this.#describeHolder(part.holder, place);
    // A Secret may hold a token or a kubeconfig. Anything else in it could be a secret in full.
    const value = await readValue(outer.path, part.bytes);
    if (value.kind === 'jwt' || value.kind === 'kubeconfig') await this.describe(value, place);
  }

  async #describeHolder(holder: Holder, place: Place): Promise<void> {
    for (const block of holder.blocks) {
      await this.#attempt(place, () => describeBlock(block, holder, place, this.#around));
    }
  }

  async #attempt({ path, field }: Place, describe: () => Promise<Item[]>): Promise<void> {
    try {
      for (const item of await describe()) this.items.push(item);
    } catch (error) {
      if (!(error instanceof PkiError)) throw error;
      const message = `${field ? `${path} (${field})` : path}: ${error.message}`;
      this.problems.push({ kind: 'damaged', path, message, hint: error.hint });
    }
  }
}
