import { PkiError } from '../support/errors.ts';
import { decodeText } from '../support/files.ts';
import { describeBlock, type DescribeContext } from './describe-blocks.ts';
import type { DocumentEntry } from './describe-documents.ts';
import type { NamedKey } from './describe-tokens.ts';
import { readValue } from '../inventory/inventory.ts';
import type { Item, ItemLocation } from './items.ts';
import {
  embeddedFieldLabel,
  type PemContainer,
  type InventoryFile,
  type Problem,
} from '../inventory/model.ts';

/** Turns files into items. Each format's reader is loaded when it is first met. */
export class Describer {
  readonly items: Item[] = [];
  readonly problems: Problem[] = [];
  readonly #context: DescribeContext;
  readonly #keySources: (() => Promise<NamedKey[]>)[];

  /** `keySources` are asked in turn for the key that signed a token. */
  constructor(context: DescribeContext, keySources: (() => Promise<NamedKey[]>)[]) {
    this.#context = context;
    this.#keySources = keySources;
  }

  async describe(file: InventoryFile, location: ItemLocation = { path: file.path }): Promise<void> {
    const { kind } = file;
    for (const { name, runBy, source, uses } of file.node?.components ?? []) {
      if (source !== file) continue;
      const files = uses
        .filter(({ entry }) => !entry)
        .map(({ flag, written, state }) => ({ flag, path: written!, state }));
      this.items.push({ kind: 'component', ...location, name, runBy, files });
    }
    if (kind === 'credentials') return this.#describeContainer(file.containers[0]!, location);
    if (kind === 'token-file' || kind === 'password-file') {
      this.items.push(
        (await import('./describe-tokens.ts')).describeSecretsFile(file, kind, location),
      );
    } else if (kind === 'jwt') {
      const { describeJwt } = await import('./describe-tokens.ts');
      await this.#addItemsOrProblem(location, async () => [
        await describeJwt(decodeText(file.bytes), location, this.#keySources),
      ]);
    } else if (file.kubeconfig || file.documents) {
      const { kubeconfigEntries: partsOfKubeconfig, manifestEntries: partsOfManifest } =
        await import('./describe-documents.ts');
      const entries = file.kubeconfig
        ? partsOfKubeconfig(file, location)
        : partsOfManifest(file, location, this.#context.now);
      for (const entry of entries) await this.#describeEntry(entry, location);
    }
  }

  async #describeEntry(entry: DocumentEntry, outer: ItemLocation): Promise<void> {
    if ('item' in entry) return void this.items.push(entry.item);
    const inner = 'container' in entry ? embeddedFieldLabel(entry.container) : entry.field;
    const location = { path: outer.path, field: [outer.field, inner].filter(Boolean).join(' > ') };
    if ('container' in entry) return this.#describeContainer(entry.container, location);
    // A Secret may hold a token or a kubeconfig. Anything else in it could be a secret in full.
    const value = await readValue(outer.path, entry.bytes);
    if (value.kind === 'jwt' || value.kind === 'kubeconfig') await this.describe(value, location);
  }

  async #describeContainer(container: PemContainer, location: ItemLocation): Promise<void> {
    for (const block of container.blocks) {
      await this.#addItemsOrProblem(location, () =>
        describeBlock(block, container, location, this.#context),
      );
    }
  }

  async #addItemsOrProblem(
    { path, field }: ItemLocation,
    describe: () => Promise<Item[]>,
  ): Promise<void> {
    try {
      for (const item of await describe()) this.items.push(item);
    } catch (error) {
      if (!(error instanceof PkiError)) throw error;
      const message = `${field ? `${path} (${field})` : path}: ${error.message}`;
      this.problems.push({ kind: 'damaged', path, message, hint: error.hint });
    }
  }
}
