import { statSync } from 'node:fs';
import { type Cluster, findNode } from '../cluster/cluster.ts';
import { nodeFile, splitNodeFile } from '../cluster/layout.ts';
import { PkiError } from '../support/errors.ts';
import { decodeText } from '../support/files.ts';
import { type Passphrase, unlockKey } from '../x509/key-files.ts';
import { isEncryptedKey, privateKeyPem } from '../x509/keys.ts';

export interface BundleFile {
  /** Relative to the node's /etc/kubernetes. */
  path: string;
  content: Buffer;
  mode: number;
}

/** The files that `apply` made for a node, with any encrypted key decrypted. */
export async function readBundle(
  cluster: Cluster,
  name: string,
  passphrase?: Passphrase,
): Promise<BundleFile[]> {
  const { draft, applied } = cluster;
  const node = findNode(cluster, name).name;
  const paths = applied.files.filter((path) => path.startsWith(nodeFile(node, ''))).sort();
  const missing = paths.length === 0 ? nodeFile(node, '') : paths.find((path) => !draft.read(path));
  if (missing) {
    throw new PkiError('FILE_NOT_FOUND', `${draft.shown(missing)}: has not been made`, {
      hint: 'run: pki apply',
    });
  }
  const files: BundleFile[] = [];
  for (const path of paths) {
    let content = draft.read(path)!;
    if (path.endsWith('.key') && isEncryptedKey(decodeText(content))) {
      content = Buffer.from(privateKeyPem(await unlockKey(content, draft.shown(path), passphrase)));
    }
    files.push({
      path: splitNodeFile(path)!.file,
      content,
      mode: statSync(draft.shown(path)).mode & 0o777,
    });
  }
  return files;
}
