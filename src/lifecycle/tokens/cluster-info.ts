import { dirname, join } from 'node:path';
import { authorityFiles } from '../../cluster/layout.ts';
import type { Rewritten } from '../reissue/rewrite.ts';
import { CLUSTER_INFO } from '../reissue/rollout.ts';
import { clusterOf } from '../reissue/standing.ts';
import type { Tree } from '../reissue/tree.ts';
import { unlessDamaged } from '../../support/errors.ts';
import { readIfPresent } from '../../support/files.ts';
import { fillTemplate } from '../../yaml/template.ts';
import { renderYaml } from '../../yaml/write.ts';
import { bootstrapRefusal, type BootstrapToken } from '../../tokens/bootstrap.ts';
import { clusterInfo } from '../../tokens/cluster-info.ts';
import { type Certificate, readCertificates } from '../../x509/certificate.ts';
import { secretsIn, tokenFilesIn, TOKENS_FOLDER } from './bootstrap-files.ts';

/** Those in `files` that still work: applying cluster-info must not take their signatures away. */
export const workingTokens = (files: string[], now: Date): BootstrapToken[] =>
  secretsIn(files).filter((token) => !bootstrapRefusal(token, now));

export function renderClusterInfo(
  server: string,
  trusted: Certificate[],
  tokens: BootstrapToken[],
): string {
  const info = clusterInfo(server, trusted, tokens);
  return renderYaml(info, ...fillTemplate('cluster-info-reader.yaml', {}));
}

/** A cluster folder's cluster-info, if it has one, signed anew where `changes` alter its CAs. */
export function clusterInfoAfter(tree: Tree, changes: Rewritten[]): Rewritten[] {
  const dir = tree.clusterDir!;
  const bundle = join(dir, authorityFiles('cluster').certificate);
  const cas = changes.find(({ name }) => name === bundle)?.content;
  const path = join(dir, TOKENS_FOLDER, CLUSTER_INFO);
  const expected = readIfPresent(path);
  if (!cas || !expected) return [];
  // It may have been made with --server.
  const server =
    /^ +server: "?([^\s"]+)/m.exec(expected.toString())?.[1] ?? clusterOf(tree)!.config.endpoint;
  // A damaged token must not stand in the way of a CA's renewal.
  const tokens = tokenFilesIn(dirname(path)).flatMap(
    (file) => unlessDamaged(() => workingTokens([file], tree.now)) ?? [],
  );
  const content = renderClusterInfo(server, readCertificates(Buffer.from(cas)), tokens);
  return [{ path, name: path, content, expected, reason: 'the trusted CAs changed' }];
}
