import { resolve } from 'node:path';
import type { CertificateCopy } from '../../inventory/model.ts';
import { pkiCommand, shellLine } from '../../support/command-line.ts';
import { formatDate } from '../../support/duration.ts';
import { applyFixForFile, commandWithRestart, findKeyFile, operand } from '../fixes.ts';
import { replacementFor } from '../renewal.ts';
import type { Fix, Rule } from '../rule.ts';
import type { DoctorContext } from '../context.ts';
import { certificateLabel, prefixWithEntry } from '../labels.ts';

export const staleCopy: Rule = {
  id: 'stale-copy',
  reason: 'A renewal does not reach copies such as ~/.kube/config, which lapse on the old date.',
  skipsFilesWithErrors: true,
  *check(context) {
    for (const copy of context.certificates) {
      const successor = replacementFor(context, copy);
      if (!successor) continue;
      const { certificate, container, file } = copy;
      const hasExpired = certificate.notAfter < context.now;
      const expiryText = `${hasExpired ? 'expired' : 'expires'} on ${formatDate(certificate.notAfter)}`;
      const message = `${certificateLabel(certificate)} ${expiryText}; ${successor.file.path} holds its successor`;
      yield {
        // A bare file that nothing names is likely a backup.
        severity: hasExpired && container.uses.length > 0 ? 'error' : 'warning',
        at: file,
        message: prefixWithEntry(container, message),
        fix: applyFixForFile(context, file) ?? refreshFix(context, copy, successor),
      };
    }
  },
};

function refreshFix(
  context: DoctorContext,
  stale: CertificateCopy,
  successor: CertificateCopy,
): Fix {
  const isSameKey = stale.certificate.publicKey.equals(successor.certificate.publicKey);
  const isBare = ({ container, file }: CertificateCopy): boolean =>
    !container.embedded && findKeyFile(context, container) !== file;
  if (isSameKey && isBare(stale) && isBare(successor))
    return commandWithRestart(
      stale.file,
      shellLine(['cp', operand(successor.file), operand(stale.file)]),
    );
  if (!stale.file.kubeconfig) return { run: pkiCommand(context, 'renew') };
  const others = context.paths.filter((path) => !stale.file.names.includes(resolve(path)));
  // With no PATH left, the command would turn to the default cluster folder.
  const location =
    others.length > 0 ? { ...context, paths: others, kubeconfig: stale.file.path } : context;
  return { run: pkiCommand(location, 'renew') };
}
