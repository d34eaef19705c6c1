import type { CertificateCopy, KeyCopy } from '../../inventory/model.ts';
import { certificatesFor, keyBeside, keysFor } from '../../inventory/pairing.ts';
import { isSignerFile } from '../../lifecycle/rotate/state.ts';
import { shellLine } from '../../support/command-line.ts';
import {
  applyFixForFile,
  commandWithRestart,
  findKeyFile,
  operand,
  reissueFix,
  changeFlagPathFix,
} from '../fixes.ts';
import type { Fix, Rule } from '../rule.ts';
import { unpairedCopies, type DoctorContext } from '../context.ts';
import { certificateLabel, prefixWithEntry } from '../labels.ts';

export const keyMismatch: Rule = {
  id: 'key-mismatch',
  reason: 'No program loads a certificate with a key that is not its own.',
  skipsFilesWithErrors: true,
  *check(context) {
    const seen = new Set<KeyCopy>();
    for (const copy of unpairedCopies(context)) {
      const beside = keyBeside(context.inventory, copy);
      if (beside.state !== 'mismatched' || seen.has(beside.copy)) continue;
      seen.add(beside.copy);
      const keyFile = beside.copy.file;
      const key = keyFile === copy.file ? 'the key beside it' : `the key in ${keyFile.path}`;
      yield {
        severity: 'error',
        at: copy.file,
        affects: [keyFile],
        message: prefixWithEntry(
          copy.container,
          `${certificateLabel(copy.certificate)} does not match ${key}`,
        ),
        fix:
          applyFixForFile(context, copy.file) ??
          applyFixForFile(context, keyFile) ??
          fixFor(context, copy, beside.copy),
      };
    }
  },
};

function fixFor(context: DoctorContext, copy: CertificateCopy, wrong: KeyCopy): Fix {
  const { inventory } = context;
  const right = keysFor(inventory, copy.certificate.publicKey).find(
    ({ container }) => !container.embedded,
  )?.file;
  // A signer file is only a copy of the CA, so it follows the key.
  const ca =
    isSignerFile(copy.file.path) &&
    certificatesFor(inventory, wrong.key.load()!.publicKey)
      .flatMap(({ copies }) => copies)
      .find(({ container }) => !container.embedded && container.blocks.length === 1);
  if (ca)
    return commandWithRestart(copy.file, shellLine(['cp', operand(ca.file), operand(copy.file)]));
  const declared = copy.container.uses.find((use) => use.key)?.key;
  const isUsedElsewhere =
    wrong.file.uses.some(({ purpose }) => purpose.startsWith('token-')) ||
    certificatesFor(inventory, wrong.key.load()!.publicKey).some(({ copies }) =>
      copies.some(({ container }) => findKeyFile(context, container) === wrong.file),
    );
  // The key's file is right for something else, and must not be written over.
  if (isUsedElsewhere && !wrong.container.embedded) {
    const canRepoint = right && declared?.component?.source && !declared.entry;
    return canRepoint
      ? changeFlagPathFix(declared, right)
      : `name ${right?.path ?? 'its own key'} instead`;
  }
  if (right && !wrong.container.embedded && wrong.file !== copy.file)
    return commandWithRestart(
      copy.file,
      shellLine(['cp', '-b', operand(right), operand(wrong.file)]),
    );
  return copy.certificate.isCA
    ? "restore the CA's key from a backup, or from another control plane"
    : reissueFix(context, copy);
}
