import { basename } from 'node:path';
import type { InventoryFile } from '../../inventory/model.ts';
import { groupBy } from '../../support/collections.ts';
import { operand, shell } from '../fixes.ts';
import type { Rule } from '../rule.ts';
import { folderOf } from '../scene.ts';

export const fileMode: Rule = {
  id: 'file-mode',
  reason: 'Whoever can read a key or a token is its holder; whoever can write a CA file is anyone.',
  *check(scene) {
    const loose = scene.files.flatMap((file) => {
      // A key is often shared with a group on purpose, as etcd's is.
      if (holdsSecret(file) && file.mode & 0o006)
        return { file, change: 'go-rwx', can: 'read its secrets' };
      const isCredential = file.holders.length > 0 || file.kind === 'manifest';
      return isCredential && file.mode & 0o002 ? { file, change: 'go-w', can: 'change it' } : [];
    });
    const alike = groupBy(loose, ({ file, change }) =>
      [folderOf(scene, file)?.dir, basename(file.path), change].join('\n'),
    );
    for (const group of alike.values()) {
      for (const { file, change, can } of group) {
        const folder = group.length > 1 && folderOf(scene, file);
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
          severity: 'warning',
          at: file,
          message: `has mode ${file.mode.toString(8)}, which lets every user ${can}`,
          fix: { run: shell(command) },
        };
      }
    }
  },
};

function holdsSecret({ kind, holders, kubeconfig, uses }: InventoryFile): boolean {
  return (
    kind === 'token-file' ||
    kind === 'password-file' ||
    uses.some(({ flag }) => flag === 'encryption-provider-config' || flag === 'tokenFile') ||
    holders.some(({ keys }) => keys.some(({ key }) => !key.encrypted)) ||
    !!kubeconfig?.data.users.some(({ user }) => user.token || user.password)
  );
}
