import { resolve } from 'node:path';
import type { Draft } from '../../cluster/draft.ts';
import { embeddedItem, parseKubeconfig } from '../../kubeconfig/read.ts';
import { readHistory } from '../../store/history.ts';
import { oldContent } from '../../store/journal.ts';
import { STATE_FOLDER } from '../../store/layout.ts';
import { unlessDamaged } from '../../support/errors.ts';
import { type Certificate, readCertificates } from '../../x509/certificate.ts';
import { keyFingerprint } from '../../x509/keys.ts';

/**
 * Release 0.1.0 recorded no certificate's key. This finds the key IDs, by SHA-256, of the
 * certificates that `paths` hold now, or held as far back as the history goes.
 */
export function findPastKeyIds(draft: Draft, paths: Set<string>): Map<string, string> {
  const keyIds = new Map<string, string>();
  if (paths.size === 0) return keyIds;
  const learn = (path: string, content: Buffer | undefined): void => {
    for (const { sha256, publicKey } of content ? certificatesIn(content, path) : [])
      keyIds.set(sha256, keyFingerprint(publicKey));
  };
  for (const path of paths)
    learn(
      path,
      unlessDamaged(() => draft.original(path)),
    );
  for (const change of readHistory(resolve(draft.dir, STATE_FOLDER)))
    for (const { entry } of change.files())
      if (paths.has(entry.path)) learn(entry.path, oldContent(entry));
  return keyIds;
}

function certificatesIn(content: Buffer, path: string): Certificate[] {
  const embedded = unlessDamaged(() =>
    parseKubeconfig(content, path).data.users.flatMap(
      ({ user }) => embeddedItem(user ?? {}, 'client-certificate') ?? [],
    ),
  );
  return [content, ...(embedded ?? [])].flatMap(
    (bytes) => unlessDamaged(() => readCertificates(bytes)) ?? [],
  );
}
