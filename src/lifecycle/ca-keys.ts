import { existsSync, readdirSync } from 'node:fs';
import type { Cluster } from '../cluster/cluster.ts';
import type { Draft } from '../cluster/draft.ts';
import { isPrecious } from '../cluster/layout.ts';
import { PkiError } from '../support/errors.ts';
import { decodeText } from '../support/files.ts';
import { type Passphrase, unlockKey } from '../x509/key-files.ts';
import { isEncryptedKey, type PrivateKey, privateKeyPem, readPrivateKey } from '../x509/keys.ts';
import { unlessDamaged } from './apply-places.ts';

/** The CAs' and the service accounts' keys, those of a rotation included. */
export function signingKeyPaths(draft: Draft): string[] {
  const folder = draft.shown('ca');
  const names = existsSync(folder)
    ? readdirSync(folder, { recursive: true, encoding: 'utf8' })
    : [];
  return names
    .filter((name) => /^(etcd\/)?[^/.]+\.key$/.test(name))
    .map((name) => `ca/${name}`)
    .sort();
}

export async function requirePassphrase(passphrase: Passphrase | undefined): Promise<string> {
  const secret = typeof passphrase === 'function' ? await passphrase() : passphrase;
  if (secret) return secret;
  throw new PkiError('USAGE', 'no passphrase was given', {
    hint: 'give it with --passphrase-file, or in PKI_PASSPHRASE',
  });
}

/** A new key as `ca/` should hold it: encrypted, with the same passphrase, if the others are. */
export async function protectedLikeOthers(
  draft: Draft,
  pem: string,
  passphrase?: Passphrase,
): Promise<string> {
  const locked = signingKeyPaths(draft).find((path) => isEncryptedKey(draft.readText(path) ?? ''));
  if (!locked) return pem;
  await unlockKey(draft.read(locked)!, draft.shown(locked), passphrase);
  return privateKeyPem(readPrivateKey(pem), await requirePassphrase(passphrase));
}

/** Encrypts or decrypts the keys in `ca/`, and the nodes' copies of them. Returns those keys. */
export async function draftKeyProtection(
  cluster: Cluster,
  encrypt: boolean,
  passphrase?: Passphrase,
): Promise<PrivateKey[]> {
  const { draft, applied } = cluster;
  const paths = signingKeyPaths(draft);
  if (paths.length === 0) throw new PkiError('KEY_MISSING', `${draft.shown('ca')}: holds no key`);
  const reason = encrypt ? 'encrypted' : 'decrypted';
  const copies = applied.files.filter(isPrecious);
  const keys: PrivateKey[] = [];
  for (const path of paths) {
    // One that is encrypted already is opened too, so that all end up under one passphrase.
    const before = draft.read(path)!;
    const key = await unlockKey(before, draft.shown(path), passphrase);
    const isDone = isEncryptedKey(decodeText(before)) === encrypt;
    const after = isDone
      ? before
      : privateKeyPem(key, encrypt ? await requirePassphrase(passphrase) : undefined);
    const isCopy = (content: Buffer | undefined): boolean =>
      !!content && (content.equals(before) || holdsPlainKey(content, [key]));
    for (const place of [path, ...copies.filter((copy) => isCopy(draft.read(copy)))])
      draft.write(place, after, reason);
    keys.push(key);
  }
  return keys;
}

export function holdsPlainKey(content: Buffer, keys: PrivateKey[]): boolean {
  const publicKey = unlessDamaged(() => readPrivateKey(content).publicKey);
  return publicKey !== undefined && keys.some((key) => key.publicKey.equals(publicKey));
}
