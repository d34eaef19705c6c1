import type { PemContainer, Use } from '../../inventory/model.ts';
import { shellLine } from '../../support/command-line.ts';
import { applyFixForFile, commandWithRestart, operand } from '../fixes.ts';
import type { Fault, Rule } from '../rule.ts';
import { findClusterFolder } from '../context.ts';
import { settingLabel } from '../labels.ts';

const WANTS_CERTIFICATE = new Set(['serving', 'client', 'peer', 'signer', 'trust']);
const WANTS_KEY = new Set(['key', 'token-signing']);

export const unloadableFile: Rule = {
  id: 'unloadable-file',
  reason: 'Kubernetes and etcd read plain, unencrypted PEM, and pass over anything else.',
  skipsFilesWithErrors: true,
  *check(context) {
    for (const file of context.files) {
      if (file.kubeconfig) yield* file.containers.flatMap(checkEmbedded);
      const uses = file.uses.filter(
        ({ purpose }) => WANTS_CERTIFICATE.has(purpose) || WANTS_KEY.has(purpose),
      );
      const [container] = file.kind === 'credentials' ? file.containers : [];
      const lacking = uses.find((use) => !holdsWhatIsNeeded(container, use));
      if (lacking) {
        const wanted = WANTS_KEY.has(lacking.purpose) ? 'private key' : 'certificate';
        yield {
          severity: 'error',
          at: file,
          message: `holds no ${wanted}, which ${settingLabel(lacking)} needs`,
          fix: applyFixForFile(context, file) ?? `put the ${wanted} there, or correct the path`,
        };
      } else if (container && uses.length > 0) {
        // A bundle's keys are decrypted as it is exported.
        const problem = findFormatProblem(container, !findClusterFolder(context, file));
        if (problem) yield { severity: 'error', at: file, ...problem };
      }
    }
  },
};

function checkEmbedded(container: PemContainer): Fault[] {
  const { owner, name, field } = container.embedded!;
  const cause = container.encoding === 'der' ? 'is DER, not PEM' : describeSkippedBlock(container);
  if (!cause) return [];
  const message = `${field} of ${owner} "${name}": ${cause}`;
  const fix = 'decode the value with base64 -d, make it plain PEM, and encode it again';
  return [{ severity: 'error', at: container.file, message, fix }];
}

function describeSkippedBlock({ bytes, blocks }: PemContainer): string | undefined {
  const skipped = blocks.find(({ start }) => start > 0 && bytes[start - 1] !== 0x0a);
  return (
    skipped &&
    `line ${skipped.line} has a byte order mark or other text before "-----BEGIN", so Go skips the block`
  );
}

function holdsWhatIsNeeded(container: PemContainer | undefined, { purpose }: Use): boolean {
  return !!(WANTS_KEY.has(purpose) ? container?.keys : container?.certificates)?.length;
}

function findFormatProblem(
  container: PemContainer,
  isInstalled: boolean,
): Pick<Fault, 'message' | 'fix'> | undefined {
  const { file, keys, encoding, base64 } = container;
  const path = operand(file);
  // The output goes through a shell variable, which keeps the file's mode and leaves no second copy
  // of a key.
  const rewrite = (message: string, ...filter: string[]): Pick<Fault, 'message' | 'fix'> => ({
    message,
    fix: commandWithRestart(
      file,
      `pem=$(${shellLine([...filter, path])}) && echo "$pem" > ${shellLine([path])}`,
    ),
  });
  if (base64) return rewrite('is in base64, not PEM', 'base64', '-d');
  if (keys[0]?.key.encrypted && isInstalled)
    return rewrite(
      'is encrypted, and no component asks for a passphrase',
      'openssl',
      'pkey',
      '-in',
    );
  if (encoding === 'der')
    return rewrite(
      'is DER, not PEM',
      'openssl',
      keys[0] ? 'pkey' : 'x509',
      '-inform',
      'der',
      '-in',
    );
  const skipped = describeSkippedBlock(container);
  if (!skipped) return undefined;
  return rewrite(skipped, 'sed', 's/^.*-----BEGIN/-----BEGIN/; s/^[[:space:]]*//');
}
