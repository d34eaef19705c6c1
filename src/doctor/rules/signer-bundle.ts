import { shellLine } from '../../support/command-line.ts';
import { applyFixForFile, operand } from '../fixes.ts';
import type { Rule } from '../rule.ts';

export const signerBundle: Rule = {
  id: 'signer-bundle',
  reason: 'The controller manager does not start unless its signing file holds one certificate.',
  skipsFilesWithErrors: true,
  *check(context) {
    for (const { purpose, container, component, flag, written } of context.inventory.uses) {
      if (purpose !== 'signer' || !component!.source || !container) continue;
      const { certificates, file } = container;
      if (certificates.length < 2) continue;
      const alone = (path: string): string => path.replace(/(\.\w+)?$/, '-signer$1');
      const path = operand(file);
      yield {
        severity: 'error',
        at: file,
        message: `holds ${certificates.length} certificates, but is the controller manager's --${flag}`,
        fix: applyFixForFile(context, file) ?? {
          run: shellLine(['openssl', 'x509', '-in', path, '-out', alone(path)]),
          next: `in ${component!.source.path}, set --${flag}=${alone(written!)}`,
        },
      };
    }
  },
};
