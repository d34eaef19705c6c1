import type { InventoryFile } from '../../inventory/model.ts';
import { splitBootstrapToken } from '../../tokens/bootstrap.ts';
import { looksLikeJwt } from '../../tokens/jwt.ts';
import { parseTokenFile } from '../../tokens/token-file.ts';
import { findClusters } from '../clusters.ts';
import { applyFixForFile } from '../fixes.ts';
import type { Rule } from '../rule.ts';

export const unknownToken: Rule = {
  id: 'unknown-token',
  reason: 'A static token works only if it is in token.csv, byte for byte.',
  skipsFilesWithErrors: true,
  *check(context) {
    for (const { nodes, contexts } of findClusters(context)) {
      const files = nodes.flatMap((node) => node.files.filter(({ kind }) => kind === 'token-file'));
      const hasWebhook = nodes.some(({ components }) =>
        components.some(({ flags }) => flags.has('authentication-token-webhook-config-file')),
      );
      if (hasWebhook || files.some((file) => context.filesWithErrors.has(file))) continue;
      const tables = files.map((file): [InventoryFile, Set<string>] => [
        file,
        new Set(parseTokenFile(file.bytes, file.path).rows.map(({ token }) => token)),
      ]);
      for (const { file, user, userName, client } of contexts) {
        const token = client || user?.tokenFile ? undefined : user?.token;
        if (!token || looksLikeJwt(token) || splitBootstrapToken(token)) continue;
        const [table] = tables.find(([, tokens]) => !tokens.has(token)) ?? [];
        if (!table) continue;
        yield {
          severity: 'error',
          at: file,
          message: `the token of user "${userName}" is not in ${table.path}`,
          fix:
            applyFixForFile(context, file) ??
            applyFixForFile(context, table) ??
            `copy the token from the first column of ${table.path}`,
        };
      }
    }
  },
};
