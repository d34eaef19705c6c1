import { existsSync, readdirSync } from 'node:fs';
import type { Cluster } from '../../cluster/cluster.ts';
import { nodesWith } from '../../cluster/config/config.ts';
import type { Draft } from '../../cluster/draft.ts';
import { authorityFiles, isPrecious, nodeFile, SERVICE_ACCOUNT_KEY } from '../../cluster/layout.ts';
import { ISSUERS } from '../../profiles/schema.ts';
import { unique } from '../../support/collections.ts';
import { PkiError, unlessDamaged } from '../../support/errors.ts';
import { decodeText } from '../../support/files.ts';
import { option, programOnly } from '../../support/wording.ts';
import { type Passphrase, unlockKey } from '../../x509/key-files.ts';
import {
  encryptedKeyPem,
  isEncryptedKey,
  type PrivateKey,
  privateKeyPem,
  readPrivateKey,
} from '../../x509/keys.ts';

/** The CAs' and the service accounts' keys, those of a rotation included. */
function signingKeyPaths(draft: Draft): string[] {
  const onDisk = ['ca', 'ca/etcd']
    .filter((folder) => existsSync(draft.shown(folder)))
    .flatMap((folder) => readdirSync(draft.shown(folder)).map((name) => `${folder}/${name}`));
  return unique([...onDisk, ...draft.changes().map(({ path }) => path)])
    .filter((path) => /^ca\/(etcd\/)?[^/.]+\.key$/.test(path) && draft.read(path))
    .sort();
}

/** Where the nodes hold such keys. Looked for too, since `.pki` may have been lost. */
function nodeCopyPaths({ config, applied }: Cluster): string[] {
  const keys = [SERVICE_ACCOUNT_KEY, ...ISSUERS.map((issuer) => authorityFiles(issuer).key)];
  const usual = nodesWith(config, 'control-plane').flatMap(({ name }) =>
    keys.map((key) => nodeFile(name, key.replace('ca/', 'pki/'))),
  );
  return unique([...usual, ...applied.files.filter(isPrecious)]);
}

async function requirePassphrase(passphrase: Passphrase | undefined): Promise<string> {
  const secret = typeof passphrase === 'function' ? await passphrase() : passphrase;
  if (secret) return secret;
  throw new PkiError('USAGE', 'no passphrase was given', {
    hint: `give it with ${option('passphrase')}${programOnly(', or in PKI_PASSPHRASE')}`,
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
  return encryptedKeyPem(readPrivateKey(pem), await requirePassphrase(passphrase));
}

/** Encrypts or decrypts the keys in `ca/`, and the nodes' copies of them. Returns those keys. */
export async function draftKeyProtection(
  cluster: Cluster,
  encrypt: boolean,
  passphrase?: Passphrase,
): Promise<PrivateKey[]> {
  const { draft } = cluster;
  const paths = signingKeyPaths(draft);
  if (paths.length === 0) throw new PkiError('KEY_MISSING', `${draft.shown('ca')}: holds no key`);
  const reason = encrypt ? 'encrypted' : 'decrypted';
  const copies = nodeCopyPaths(cluster);
  const convert = async (key: PrivateKey): Promise<string> =>
    encrypt ? encryptedKeyPem(key, await requirePassphrase(passphrase)) : privateKeyPem(key);
  const keys: PrivateKey[] = [];
  for (const path of paths) {
    // One that is encrypted already is opened too, so that all end up under one passphrase.
    const before = draft.read(path)!;
    const key = await unlockKey(before, draft.shown(path), passphrase);
    const isDone = isEncryptedKey(decodeText(before)) === encrypt;
    const after = isDone ? before : await convert(key);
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
