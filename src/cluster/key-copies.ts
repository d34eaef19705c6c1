import { listFolder } from '../store/layout.ts';
import { PkiError, unlessDamaged } from '../support/errors.ts';
import { readPrivateKey } from '../x509/keys.ts';
import type { Draft } from './draft.ts';
import { nodeFile } from './layout.ts';

/** The nodes' copies of a key in `ca/`, as they are on disk. */
export function readNodeCopies(draft: Draft, keyPath: string): { path: string; content: Buffer }[] {
  return listFolder(draft.displayPath('nodes')).flatMap((node) => {
    const path = nodeFile(node, keyPath.replace(/^ca\//, 'pki/'));
    const content = unlessDamaged(() => draft.original(path));
    return content ? [{ path, content }] : [];
  });
}

const BAD_KEY_CODES = ['INVALID_KEY', 'INVALID_SYNTAX', 'KEY_MISMATCH', 'KEY_MISSING'];

/** If `error` says that a key in `ca/` is bad, adds the name of a node's good copy to it. */
export function withGoodCopyHint(
  error: unknown,
  draft: Draft,
  keyPath: string,
  publicKeys: Buffer[],
): unknown {
  if (!(error instanceof PkiError && BAD_KEY_CODES.includes(error.code))) return error;
  const good = readNodeCopies(draft, keyPath).find(({ content }) => {
    const key = unlessDamaged(() => readPrivateKey(content));
    return key && publicKeys.some((publicKey) => publicKey.equals(key.publicKey));
  });
  if (!good) return error;
  const hint = `restore it from ${draft.displayPath(good.path)}, which is a good copy`;
  return new PkiError(error.code, error.message, { hint, cause: error });
}
