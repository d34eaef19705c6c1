import { join } from 'node:path';
import { filesUnder } from '../../yaml/manifests.ts';
import { openCluster } from '../../cluster/cluster.ts';
import {
  bootstrapRefusal,
  type BootstrapToken,
  type BootstrapUsage,
} from '../../tokens/bootstrap.ts';
import {
  listBootstrapTokenFiles,
  readBootstrapSecrets,
} from '../../lifecycle/tokens/bootstrap-files.ts';
import { TOKENS_FOLDER } from '../../cluster/layout.ts';
import { withoutSecrets } from '../../support/secrets.ts';

export interface ListBootstrapTokensOptions {
  dir?: string;
  /** Manifests, or folders of them. By default, `tokens/` in the cluster folder. */
  paths?: string[];
  now?: Date;
}

export interface BootstrapTokenSummary {
  id: string;
  path: string;
  state: 'valid' | 'expired' | 'invalid';
  /** Why it is `invalid`. */
  problem: string | undefined;
  expires: string | undefined;
  username: string;
  groups: string[];
  usages: BootstrapUsage[];
  description: string | undefined;
}

/** The bootstrap tokens in Secret manifests, the soonest to expire first, without their secrets. */
export async function listBootstrapTokens(
  options: ListBootstrapTokensOptions = {},
): Promise<{ tokens: BootstrapTokenSummary[] }> {
  const { paths = [], now = new Date() } = options;
  const dir = paths.length > 0 ? undefined : openCluster(options.dir).draft.dir;
  const files =
    dir === undefined
      ? paths.flatMap(filesUnder)
      : listBootstrapTokenFiles(join(dir, TOKENS_FOLDER));
  const expiryTime = ({ expires }: BootstrapToken): number =>
    expires?.getTime() ?? Number.MAX_VALUE;
  const tokens = readBootstrapSecrets(files)
    .sort((a, b) => expiryTime(a) - expiryTime(b))
    .map((token): BootstrapTokenSummary => {
      const { id, path, defect, username, groups, usages, description } = token;
      const state = defect ? 'invalid' : bootstrapRefusal(token, now) ? 'expired' : 'valid';
      const expires = token.expires?.toISOString();
      return { id, path, state, problem: defect, expires, username, groups, usages, description };
    });
  return withoutSecrets({ tokens });
}
