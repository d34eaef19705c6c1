import { fillTemplate } from '../../yaml/template.ts';
import { renderYaml } from '../../yaml/write.ts';
import { bootstrapRefusal, type BootstrapToken } from '../../tokens/bootstrap.ts';
import { clusterInfo } from '../../tokens/cluster-info.ts';
import type { Certificate } from '../../x509/certificate.ts';
import { readBootstrapSecrets } from './bootstrap-files.ts';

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
