import { existsSync, readdirSync } from 'node:fs';
import { join } from 'node:path';
import { filesUnder, readManifests } from '../../access/policy-files.ts';
import { openCluster } from '../../cluster/cluster.ts';
import { readText } from '../../support/files.ts';
import {
  bootstrapRefusal,
  type BootstrapSecret,
  type BootstrapToken,
  type BootstrapUsage,
  readBootstrapSecret,
} from '../../tokens/bootstrap.ts';

export const TOKENS_FOLDER = 'tokens';

export function tokenFilesIn(folder: string): string[] {
  if (!existsSync(folder)) return [];
  return readdirSync(folder)
    .filter((name) => /^bootstrap-token-.*\.yaml$/.test(name))
    .sort()
    .map((name) => join(folder, name));
}

export function secretsIn(files: string[]): (BootstrapSecret & { path: string })[] {
  return files.flatMap((path) =>
    readManifests(readText(path), path).flatMap(({ value }) => {
      const secret = readBootstrapSecret(value);
      return secret ? [{ ...secret, path }] : [];
    }),
  );
}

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
    dir === undefined ? paths.flatMap(filesUnder) : tokenFilesIn(join(dir, TOKENS_FOLDER));
  const end = ({ expires }: BootstrapToken): number => expires?.getTime() ?? Number.MAX_VALUE;
  const tokens = secretsIn(files)
    .sort((a, b) => end(a) - end(b))
    .map((token): BootstrapTokenSummary => {
      const { id, path, defect, username, groups, usages, description } = token;
      const state = defect ? 'invalid' : bootstrapRefusal(token, now) ? 'expired' : 'valid';
      const expires = token.expires?.toISOString();
      return { id, path, state, problem: defect, expires, username, groups, usages, description };
    });
  return { tokens };
}
