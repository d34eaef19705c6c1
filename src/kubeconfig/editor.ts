import { getOrAdd } from '../support/collections.ts';
import { PkiError } from '../support/errors.ts';
import { printable } from '../support/text.ts';
import { option } from '../support/wording.ts';
import { type YamlEdit, END_OF_LIST } from '../yaml/edit-model.ts';
import { decodeYaml, encodeLike } from '../yaml/encoding.ts';
import type { KubeconfigEntry, EntryKind, KubeconfigFile, KubeconfigView } from './load.ts';

export interface EntryChange {
  kind: EntryKind;
  name: string;
  action: 'added' | 'changed' | 'renamed' | 'removed' | 'selected' | 'unchanged';
  /** The name that it had before, or in the file from which it was merged. */
  from?: string;
  detail?: string;
}

/** Collects edits to the files of a view, each in the file where kubectl would make it. */
export class KubeconfigEditor {
  readonly view: KubeconfigView;
  readonly changes: EntryChange[] = [];
  readonly warnings: string[] = [];
  readonly #edits = new Map<KubeconfigFile, YamlEdit[]>();

  constructor(view: KubeconfigView) {
    this.view = view;
  }

  edit(file: KubeconfigFile, edit: YamlEdit): void {
    getOrAdd(this.#edits, file, () => []).push(edit);
  }

  add(kind: EntryKind, item: Record<string, unknown>, copiedText?: string): void {
    this.edit(this.view.defaultFile, { path: [`${kind}s`, END_OF_LIST], value: item, copiedText });
  }

  remove({ file, kind, index }: KubeconfigEntry): void {
    this.edit(file, { path: [`${kind}s`, index] });
  }

  setName({ file, kind, index }: KubeconfigEntry, name: string): void {
    this.edit(file, { path: [`${kind}s`, index, 'name'], value: name });
  }

  /** With no `value`, deletes the field. */
  setField(
    { file, kind, index }: KubeconfigEntry,
    field: string,
    value: unknown,
    newKey?: string,
  ): void {
    this.edit(file, { path: [`${kind}s`, index, kind, field], value, newKey });
  }

  select(name: string): void {
    const unchanged = this.view.currentContext === name;
    if (!unchanged) this.edit(this.view.defaultFile, { path: ['current-context'], value: name });
    this.changes.push({ kind: 'context', name, action: unchanged ? 'unchanged' : 'selected' });
  }

  /** The files with edits, in kubectl's order. */
  editedFiles(): KubeconfigFile[] {
    return this.view.files.filter((file) => this.#edits.has(file));
  }

  async render(file: KubeconfigFile): Promise<Buffer> {
    const { editYaml } = await import('../yaml/edit.ts');
    const bytes = file.source.value ? file.bytes! : emptyKubeconfig(file);
    return editYaml(bytes, file.source.file, 'kubernetes', this.#edits.get(file) ?? []);
  }
}

/** The starting content for a file that is missing, or holds only comments. */
function emptyKubeconfig({ bytes = Buffer.alloc(0), source }: KubeconfigFile): Buffer {
  const comments = decodeYaml(bytes, source.file).match(/#.*/g) ?? [];
  return encodeLike(bytes, [...comments, 'apiVersion: v1', 'kind: Config', ''].join('\n'));
}

/** Refuses a name that nobody could type or see. */
export function checkEntryName(kind: EntryKind, name: string): string {
  if (name.trim() !== '' && printable(name) === name) return name;
  const cause = 'is empty or has a control character';
  throw new PkiError('INVALID_NAME', `the ${kind} name "${name}" ${cause}`);
}

export function checkNamespace(namespace: string): string {
  if (/^[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?$/.test(namespace)) return namespace;
  throw new PkiError('INVALID_NAME', `"${namespace}" is not a namespace name`, {
    hint: 'use up to 63 lowercase letters, digits and inner hyphens',
  });
}

export function checkServer(server: string): string {
  const valid = /^https?:\/\/[^\s/]\S*$/i.test(server) && URL.canParse(server);
  if (valid) return server;
  throw new PkiError('USAGE', `${option('server')}: not an https:// or http:// URL`, {
    hint: 'write it like https://api.example.com:6443',
  });
}
