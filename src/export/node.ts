import { statSync } from 'node:fs';
import { type Cluster, findNode } from '../cluster/cluster.ts';
import { nodeFile, splitNodeFile } from '../cluster/layout.ts';
import { isEncrypted } from '../signers/key-file.ts';
import type { Keyring } from '../signers/keyring.ts';
import { PkiError } from '../support/errors.ts';
import { suggest } from '../support/wording.ts';

export interface BundleFile {
  /** Relative to the node's /etc/kubernetes. */
  path: string;
  content: Buffer;
  mode: number;
}

const SECRET_FILE = /\.(key|conf|kubeconfig)$|\/(token\.csv|encryption\.yaml)$/;

/** The files that `apply` made for a node, with any encrypted key decrypted. */
export async function readBundle(
  cluster: Cluster,
  name: string,
  keyring: Keyring,
): Promise<BundleFile[]> {
  const { draft, applied } = cluster;
  const node = findNode(cluster, name).name;
  const paths = applied.files.filter((path) => path.startsWith(nodeFile(node, ''))).sort();
  const missing = paths.find((path) => !draft.read(path));
  if (missing || paths.length === 0) {
    const cause = missing
      ? `${draft.displayPath(missing)}: no such file`
      : `${draft.dir}: no run of apply on record has made the files of ${node}`;
    throw new PkiError('FILE_NOT_FOUND', cause, { hint: `run: ${suggest('apply')}` });
  }
  const files: BundleFile[] = [];
  for (const path of paths) {
    let content = draft.read(path)!;
    const stored = { content, place: draft.displayPath(path) };
    // Every key is opened, so that a damaged one never reaches a node.
    const key = path.endsWith('.key') ? await keyring.open(stored) : undefined;
    if (key && isEncrypted(stored)) content = Buffer.from(key.plainPem());
    files.push({
      path: splitNodeFile(path)!.file,
      content,
      // A copy of the folder may have lost its modes.
      mode: statSync(draft.displayPath(path)).mode & (SECRET_FILE.test(path) ? 0o700 : 0o777),
    });
  }
  return files;
}
