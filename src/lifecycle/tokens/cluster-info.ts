import { authorityFiles, CLUSTER_INFO, TOKENS_FOLDER } from '../../cluster/layout.ts';
import type { Cluster } from '../../cluster/cluster.ts';
import { unlessDamaged } from '../../support/errors.ts';
import { fillTemplate } from '../../yaml/template.ts';
import { renderYaml } from '../../yaml/write.ts';
import { bootstrapRefusal, type BootstrapToken } from '../../tokens/bootstrap.ts';
import { clusterInfo } from '../../tokens/cluster-info.ts';
import { type Certificate, readCertificates } from '../../x509/certificate.ts';
import { readBootstrapSecrets, listBootstrapTokenFiles } from './bootstrap-files.ts';

/** The tokens in `files` that still work. A new cluster-info must keep their signatures. */
export const readValidTokens = (files: string[], now: Date): BootstrapToken[] =>
  readBootstrapSecrets(files).filter((token) => !bootstrapRefusal(token, now));

export function renderClusterInfo(
  server: string,
  trusted: Certificate[],
  tokens: BootstrapToken[],
): string {
  const info = clusterInfo(server, trusted, tokens);
  return renderYaml(info, ...fillTemplate('cluster-info-reader.yaml', {}));
}

/** Signs a cluster folder's cluster-info anew, if it has one and the draft changes its CAs. */
export function draftClusterInfo({ draft, config }: Cluster, now: Date): void {
  const bundle = authorityFiles('cluster').certificate;
  const path = `${TOKENS_FOLDER}/${CLUSTER_INFO}`;
  const [authorities, published] = [draft.read(bundle), draft.readText(path)];
  if (!authorities || published === undefined || draft.original(bundle)?.equals(authorities))
    return;
  // It may have been made for another address than the endpoint.
  const server = /^ +server: "?([^\s"]+)/m.exec(published)?.[1] ?? config.endpoint;
  // A damaged token must not stand in the way of a CA's renewal.
  const tokens = listBootstrapTokenFiles(draft.displayPath(TOKENS_FOLDER)).flatMap(
    (file) => unlessDamaged(() => readValidTokens([file], now)) ?? [],
  );
  const content = renderClusterInfo(server, readCertificates(authorities), tokens);
  draft.write(path, content, 'the trusted CAs changed');
}
