import { existsSync, readdirSync } from 'node:fs';
import type { Cluster } from '../../cluster/cluster.ts';
import { nodesWithRole } from '../../cluster/config/config.ts';
import type { Draft } from '../../cluster/draft.ts';
import {
  authorityFiles,
  holdsIrreplaceableKey,
  nodeFile,
  SERVICE_ACCOUNT_KEY,
} from '../../cluster/layout.ts';
import { ISSUERS } from '../../profiles/schema.ts';
import { isEncrypted } from '../../signers/key-file.ts';
import type { KeyFile, OpenKey } from '../../signers/keyring.ts';
import { pemProtectedLike } from '../../signers/protect.ts';
import { unique } from '../../support/collections.ts';
import { PkiError, unlessDamaged } from '../../support/errors.ts';
import { readPrivateKey } from '../../x509/keys.ts';

/** The CAs' and the service accounts' keys, those of a rotation included. */
function signingKeyPaths(draft: Draft): string[] {
  const onDisk = ['ca', 'ca/etcd']
    .filter((folder) => existsSync(draft.displayPath(folder)))
    .flatMap((folder) => readdirSync(draft.displayPath(folder)).map((name) => `${folder}/${name}`));
  return unique([...onDisk, ...draft.changes().map(({ path }) => path)])
    .filter((path) => /^ca\/(etcd\/)?[^/.]+\.key$/.test(path) && draft.read(path))
    .sort();
}

/**
 * The nodes' copies of the signing keys. The usual paths are included, since `.pki` may have been
 * lost.
 */
function nodeCopyPaths({ config, applied }: Cluster): string[] {
  const keys = [SERVICE_ACCOUNT_KEY, ...ISSUERS.map((issuer) => authorityFiles(issuer).key)];
  const usual = nodesWithRole(config, 'control-plane').flatMap(({ name }) =>
    keys.map((key) => nodeFile(name, key.replace('ca/', 'pki/'))),
  );
  return unique([...usual, ...applied.files.filter(holdsIrreplaceableKey)]);
}

export function readDraftKeyFile(draft: Draft, path: string): KeyFile {
  return { content: draft.read(path)!, place: draft.displayPath(path) };
}

/** Drafts a key in `ca/`: encrypted, with the same passphrase, if the others there are. */
export async function draftSigningKey(
  draft: Draft,
  path: string,
  key: OpenKey,
  reason: string,
): Promise<void> {
  const others = signingKeyPaths(draft).map((other) => readDraftKeyFile(draft, other));
  draft.write(path, await pemProtectedLike(draft.keyring, key, others), reason);
}

/** Encrypts or decrypts the keys in `ca/`, and the nodes' copies of them. Returns those keys. */
export async function draftKeyProtection(cluster: Cluster, encrypt: boolean): Promise<OpenKey[]> {
  const { draft } = cluster;
  const paths = signingKeyPaths(draft);
  if (paths.length === 0)
    throw new PkiError('KEY_MISSING', `${draft.displayPath('ca')}: holds no key`);
  const reason = encrypt ? 'encrypted' : 'decrypted';
  const copies = nodeCopyPaths(cluster);
  const keys: OpenKey[] = [];
  for (const path of paths) {
    // One that is encrypted already is opened too, so that all end up under one passphrase.
    const before = draft.read(path)!;
    const file = readDraftKeyFile(draft, path);
    const key = await draft.keyring.open(file);
    const isDone = isEncrypted(file) === encrypt;
    const after = isDone ? before : encrypt ? await key.encryptedPem() : key.plainPem();
    const isCopy = (content: Buffer | undefined): boolean =>
      !!content && (content.equals(before) || holdsPlainKey(content, [key]));
    for (const target of [path, ...copies.filter((copy) => isCopy(draft.read(copy)))])
      draft.write(target, after, reason);
    keys.push(key);
  }
  return keys;
}

function holdsPlainKey(content: Buffer, keys: OpenKey[]): boolean {
  const publicKey = unlessDamaged(() => readPrivateKey(content).publicKey);
  return publicKey !== undefined && keys.some((key) => key.publicKey.equals(publicKey));
}
