import { dirname } from 'node:path';
import type { Use } from '../../inventory/model.ts';
import { filesByName } from '../../inventory/pairing.ts';
import { groupBy, unique } from '../../support/collections.ts';
import { pkiCommand } from '../../support/command-line.ts';
import { abridge } from '../../support/text.ts';
import { reissueFix } from '../fixes.ts';
import { recreateFix } from '../recreate.ts';
import type { FixCommand, Rule } from '../rule.ts';
import type { DoctorContext } from '../context.ts';
import { settingFile } from '../setting-fixes.ts';
import { settingLabel } from '../labels.ts';

export const missingFile: Rule = {
  id: 'missing-file',
  reason: 'A component does not start, and kubectl does not connect, without a file that it names.',
  *check(context) {
    const running = new Set(context.components);
    const dangling = context.inventory.problems.filter(
      ({ kind, use }) => kind === 'dangling' && (!use?.component || running.has(use.component)),
    );
    const fix = 'restore it from a backup or from another node, or correct the path';
    const owners = new Map(context.inventory.uses.map((use) => [use.key, use.container]));
    for (const [path, problems] of groupBy(dangling, (each) => each.use?.path ?? each.path)) {
      const uses = problems.flatMap(({ use }) => use ?? []);
      const [use] = uses;
      if (!use) {
        yield { severity: 'error', at: path, message: 'is a link that leads to no file', fix };
        continue;
      }
      // The flag must be removed whether or not its password file exists.
      if (use.purpose === 'password-file') continue;
      const owner = owners.get(use)?.certificates[0];
      const isLeafKey = owner && !owner.certificate.isCA && use.purpose === 'key';
      yield {
        severity: 'error',
        at: use.entry?.file ?? settingFile(use.component!, use.flag),
        kind: use.flag,
        message: `${use.written} does not exist, but is named by ${abridge(unique(uses.map(settingLabel)))}`,
        fix: isLeafKey
          ? reissueFix(context, owner)
          : (rootfsFix(context, use) ?? recreateFix(uses) ?? fix),
      };
    }
  },
};

/** A kubeconfig that was copied with its node's other files still has that node's paths. */
function rootfsFix(context: DoctorContext, { written, entry }: Use): FixCommand | undefined {
  if (context.rootfs !== undefined || !entry || !written!.startsWith('/')) return undefined;
  const names = filesByName(context.inventory);
  for (let root = dirname(entry.file.names[0]!); root !== '/'; root = dirname(root))
    if (names.has(root + written!))
      return { run: pkiCommand({ ...context, rootfs: root }, 'doctor') };
  return undefined;
}
