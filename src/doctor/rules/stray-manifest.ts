import { basename, dirname, join } from 'node:path';
import { groupBy } from '../../support/collections.ts';
import { shellLine } from '../../support/command-line.ts';
import { operand } from '../fixes.ts';
import type { Rule } from '../rule.ts';

export const strayManifest: Rule = {
  id: 'stray-manifest',
  reason: 'The kubelet runs every visible file in manifests/, so a backup there may be what runs.',
  *check({ components }) {
    const pods = components.filter(({ runBy }) => runBy === 'static-pod');
    const podsByFolder = groupBy(
      pods,
      ({ name, source }) => `${name} ${dirname(source!.names[0]!)}`,
    );
    for (const group of podsByFolder.values()) {
      const files = [...new Set(group.map(({ source }) => source!))];
      const [kept, ...strays] = files.sort((a, b) => a.path.length - b.path.length);
      const { name } = group[0]!;
      // Another pod of the same program, such as etcd-events.yaml, is no copy.
      const podName = (file: typeof kept): string =>
        JSON.stringify(
          (file!.documents![0]!.value as { metadata?: { name?: string } })?.metadata?.name,
        );
      for (const stray of strays.filter((file) => podName(file) === podName(kept))) {
        const hidden = join(dirname(stray.path), `.${basename(stray.path)}`);
        yield {
          severity: 'error',
          at: stray,
          message: `describes the same ${name} pod as ${basename(kept!.path)}`,
          fix: { run: shellLine(['mv', operand(stray), hidden]) },
        };
      }
    }
  },
};
