import { hash } from 'node:crypto';
import { readdirSync } from 'node:fs';
import { join } from 'node:path';
import { constants, gunzipSync } from 'node:zlib';
import { readDraftCertificates } from '../../cluster/authorities.ts';
import type { Draft } from '../../cluster/draft.ts';
import { authorityFiles } from '../../cluster/layout.ts';
import { StoredKey } from '../../inventory/scan/blocks.ts';
import { ISSUERS } from '../../profiles/schema.ts';
import type { OpenKey } from '../../signers/keyring.ts';
import { readFormerKeyFiles } from '../../store/former-keys.ts';
import { keptKeyPath } from '../../store/kept-keys.ts';
import { STATE_FOLDER } from '../../store/layout.ts';
import { PkiError, unlessDamaged } from '../../support/errors.ts';
import { readIfPresent } from '../../support/files.ts';
import { abridge } from '../../support/text.ts';
import { suggest } from '../../support/wording.ts';
import { publicValue, statedPublicValue } from '../../x509/key-match.ts';
import { isDer, readPemBlocks } from '../../x509/pem.ts';
import { realPath } from '../../store/targets.ts';

// After `ca encrypt`, no signing key in the folder may open without the new passphrase.

const MAX_SEARCHED_BYTES = 400 * 1024 * 1024;
const KEY_BLOCK = /-----BEGIN [\w ]*PRIVATE KEY-----[^]{1,16384}?-----END [\w ]+-----/g;
const PEM_IN_BASE64 = /LS0tLS1CRUdJTi[A-Za-z0-9+/=]+/g;

/** The private keys anywhere in `bytes`: in a key file, a tar archive, a kubeconfig or a Secret. */
function findKeys(bytes: Buffer): StoredKey[] {
  if (isDer(bytes)) return [new StoredKey('PRIVATE KEY', bytes)].filter((key) => key.load());
  const text = bytes.toString('latin1');
  const embedded = Array.from(text.matchAll(PEM_IN_BASE64), ([data]) =>
    Buffer.from(data, 'base64'),
  );
  // JSON, such as cfssl's output, escapes its line breaks.
  const blocks = Array.from(text.matchAll(KEY_BLOCK), ([pem]) => pem.replaceAll('\\n', '\n'))
    .flatMap((pem) => unlessDamaged(() => readPemBlocks(pem)) ?? [])
    .map((block) => new StoredKey(block.label, block.der, block.text));
  return [...blocks, ...embedded.flatMap(findKeys)];
}

/** A damaged key counts as the key that it was, since one wrong character is soon guessed. */
function plainKeyValue(key: StoredKey): string | undefined {
  if (key.encrypted) return undefined;
  const stated = statedPublicValue(key.der);
  if (stated !== undefined) return stated;
  const loaded = key.load();
  return loaded && publicValue(loaded.publicKey);
}

/** Whether an encrypted key needs another passphrase than the draft's. */
async function hasOtherPassphrase({ keyring }: Draft, key: StoredKey): Promise<boolean> {
  try {
    await keyring.open({ content: key.source, place: 'a copy' });
    return false;
  } catch (error) {
    if (error instanceof PkiError && error.code !== 'KEY_ENCRYPTED') return true;
    throw error;
  }
}

/**
 * Returns the test for what the store must erase from its history and kept keys. A key that a
 * rotation has replaced is first kept again, encrypted, since the history may have its last copy.
 * Throws if one of the user's own files would still give a key away.
 */
export async function planLeftoverErasure(
  draft: Draft,
  keys: OpenKey[],
): Promise<(content: Buffer) => boolean> {
  const values = new Set(keys.map(({ publicKey }) => publicValue(publicKey)));
  const underOldPassphrase = new Set<string>();
  for (const { path, content } of readFormerKeyFiles(draft.displayPath(STATE_FOLDER))) {
    for (const key of findKeys(content)) {
      if (key.encrypted && (await hasOtherPassphrase(draft, key)))
        underOldPassphrase.add(key.der.toString('latin1'));
      const value = plainKeyValue(key);
      if (value === undefined || values.has(value) || !key.load()) continue;
      values.add(value);
      const former = await draft.keyring.open({ content: key.source, place: path });
      const pem = Buffer.from(await former.encryptedPem());
      draft.write(
        keptKeyPath(STATE_FOLDER, { path, content: pem }),
        pem,
        'a former key, encrypted',
      );
    }
  }
  const isPlainCopy = (key: StoredKey): boolean => values.has(plainKeyValue(key) ?? '');
  await refuseUsersCopies(draft, isPlainCopy);
  return (content) =>
    findKeys(content).some(
      (key) => isPlainCopy(key) || underOldPassphrase.has(key.der.toString('latin1')),
    );
}

async function refuseUsersCopies(
  draft: Draft,
  isPlainCopy: (key: StoredKey) => boolean,
): Promise<void> {
  // A PKCS#12 file names its key, in the clear, by the SHA-1 of the key's certificate.
  const pkcs12KeyIds = ISSUERS.flatMap((issuer) =>
    readDraftCertificates(draft, authorityFiles(issuer).certificate),
  ).map(({ der }) => hash('sha1', der, 'buffer'));
  const [plain, otherwiseEncrypted] = [new Set<string>(), new Set<string>()];
  const rewritten = new Set(draft.files().map(({ path }) => realPath(path)));
  for (const path of listFiles(draft, '')) {
    const place = draft.displayPath(path);
    if (draft.wasWritten(path) || rewritten.has(realPath(place))) continue;
    const bytes = decompressed(readIfPresent(place, MAX_SEARCHED_BYTES) ?? Buffer.alloc(0), place);
    if (isDer(bytes) && pkcs12KeyIds.some((id) => bytes.includes(id)))
      otherwiseEncrypted.add(place);
    for (const key of findKeys(bytes)) {
      if (isPlainCopy(key)) plain.add(place);
      if (key.encrypted && (await hasOtherPassphrase(draft, key))) otherwiseEncrypted.add(place);
    }
  }
  const causes = [
    plain.size > 0 && `a plain copy of a key would remain in ${abridge([...plain])}`,
    otherwiseEncrypted.size > 0 &&
      `a key under another passphrase would remain in ${abridge([...otherwiseEncrypted])}`,
  ].filter(Boolean);
  if (causes.length === 0) return;
  throw new PkiError('FILE_EXISTS', causes.join('; '), {
    hint: `move it out of the folder; if a server uses it as its own key, run ${suggest('rotate sa start')} first`,
  });
}

/** The files below `folder`, but for the store's and git's. Links are not followed. */
function listFiles(draft: Draft, folder: string): string[] {
  return readdirSync(draft.displayPath(folder), { withFileTypes: true }).flatMap((item) => {
    const path = join(folder, item.name);
    if (path === STATE_FOLDER || item.name === '.git') return [];
    return item.isDirectory() ? listFiles(draft, path) : item.isFile() ? [path] : [];
  });
}

function decompressed(bytes: Buffer, place: string): Buffer {
  const isGzip = bytes[0] === 0x1f && bytes[1] === 0x8b;
  if (!isGzip) return bytes;
  try {
    // An archive that is cut short still gives its first files away.
    const finishFlush = constants.Z_SYNC_FLUSH;
    return gunzipSync(bytes, { maxOutputLength: MAX_SEARCHED_BYTES, finishFlush });
  } catch (cause) {
    throw new PkiError('FILE_UNREADABLE', `${place}: cannot be unpacked to look for keys`, {
      hint: 'move it out of the folder',
      cause,
    });
  }
}
