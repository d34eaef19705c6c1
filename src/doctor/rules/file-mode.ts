import { basename } from 'node:path';
import type { InventoryFile } from '../../inventory/model.ts';
import { groupBy } from '../../support/collections.ts';
import { shellLine } from '../../support/command-line.ts';
import { operand } from '../fixes.ts';
import type { Rule, Severity } from '../rule.ts';
import { findClusterFolder } from '../context.ts';

export const fileMode: Rule = {
  id: 'file-mode',
  reason: 'Whoever can read a key or a token is its holder; whoever can write a CA file is anyone.',
  *check(context) {
    const exposed = context.files.flatMap((file) => {
      const exposure = findExposure(file);
      return exposure ? { file, ...exposure } : [];
    });
    const groups = groupBy(exposed, ({ file, change }) =>
      [findClusterFolder(context, file)?.dir, basename(file.path), change].join('\n'),
    );
    for (const group of groups.values()) {
      for (const { file, change, severity, lets } of group) {
        const folder = group.length > 1 && findClusterFolder(context, file);
        const command = folder
          ? [
              'find',
              operand(folder),
              '-name',
              basename(file.path),
              '-exec',
              'chmod',
              change,
              '{}',
              '+',
            ]
          : ['chmod', change, operand(file)];
        yield {
          severity,
          at: file,
          message: `has mode ${file.mode.toString(8)}, which lets ${lets}`,
          fix: { run: shellLine(command) },
        };
      }
    }
  },
};

function findExposure(
  file: InventoryFile,
): { severity: Severity; change: string; lets: string } | undefined {
  const isSecret = (file.mode & 0o066) !== 0 && holdsSecret(file);
  if (isSecret && file.mode & 0o004)
    return { severity: 'warning', change: 'go-rwx', lets: 'every user read its secrets' };
  if (file.mode & 0o002 && (isSecret || file.containers.length > 0 || file.kind === 'manifest'))
    return { severity: 'warning', change: 'go-w', lets: 'every user change it' };
  // A key is often shared with a group on purpose, as etcd's is.
  return isSecret
    ? { severity: 'note', change: 'go-rwx', lets: 'its group read its secrets' }
    : undefined;
}

function holdsSecret({ kind, containers, kubeconfig, uses }: InventoryFile): boolean {
  return (
    kind === 'token-file' ||
    kind === 'password-file' ||
    uses.some(({ flag }) => flag === 'encryption-provider-config' || flag === 'tokenFile') ||
    containers.some(({ keys }) => keys.some(({ key }) => !key.encrypted)) ||
    !!kubeconfig?.data.users.some(({ user }) => user.token || user.password)
  );
}
