import type { Holder, Use } from '../../inventory/model.ts';
import { shellLine } from '../../support/command-line.ts';
import { applyFor, changing, operand } from '../fixes.ts';
import type { Fault, Rule } from '../rule.ts';
import { folderOf } from '../scene.ts';
import { settingOf } from '../words.ts';

const WANTS_CERTIFICATE = new Set(['serving', 'client', 'peer', 'signer', 'trust']);
const WANTS_KEY = new Set(['key', 'token-signing']);

export const unloadableFile: Rule = {
  id: 'unloadable-file',
  reason: 'Kubernetes and etcd read plain, unencrypted PEM, and pass over anything else.',
  defers: true,
  *check(context) {
    for (const file of context.files) {
      if (file.kubeconfig) yield* file.holders.flatMap(checkEmbedded);
      const uses = file.uses.filter(
        ({ purpose }) => WANTS_CERTIFICATE.has(purpose) || WANTS_KEY.has(purpose),
      );
      const [holder] = file.kind === 'credentials' ? file.holders : [];
      const lacking = uses.find((use) => !holds(holder, use));
      if (lacking) {
        const wanted = WANTS_KEY.has(lacking.purpose) ? 'private key' : 'certificate';
        yield {
          severity: 'error',
          at: file,
          message: `holds no ${wanted}, which ${settingOf(lacking)} needs`,
          fix: applyFor(context, file) ?? `put the ${wanted} there, or correct the path`,
        };
      } else if (holder && uses.length > 0) {
        // A bundle's keys are decrypted as it is exported.
        const problem = flawOf(holder, !folderOf(context, file));
        if (problem) yield { severity: 'error', at: file, ...problem };
      }
    }
  },
};

function checkEmbedded(holder: Holder): Fault[] {
  const { owner, name, field } = holder.embedded!;
  const cause = holder.encoding === 'der' ? 'is DER, not PEM' : describeSkippedBlock(holder);
  if (!cause) return [];
  const message = `${field} of ${owner} "${name}": ${cause}`;
  const fix = 'decode the value with base64 -d, make it plain PEM, and encode it again';
  return [{ severity: 'error', at: holder.file, message, fix }];
}

function describeSkippedBlock({ bytes, blocks }: Holder): string | undefined {
  const skipped = blocks.find(({ start }) => start > 0 && bytes[start - 1] !== 0x0a);
  return (
    skipped &&
    `line ${skipped.line} has a byte order mark or other text before "-----BEGIN", so Go skips the block`
  );
}

function holds(holder: Holder | undefined, { purpose }: Use): boolean {
  return !!(WANTS_KEY.has(purpose) ? holder?.keys : holder?.certificates)?.length;
}

function flawOf(holder: Holder, isInstalled: boolean): Pick<Fault, 'message' | 'fix'> | undefined {
  const { file, keys, encoding, base64 } = holder;
  const path = operand(file);
  // The output goes through a shell variable, which keeps the file's mode and leaves no second copy
  // of a key.
  const rewrite = (message: string, ...filter: string[]): Pick<Fault, 'message' | 'fix'> => ({
    message,
    fix: changing(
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
  const skipped = describeSkippedBlock(holder);
  if (!skipped) return undefined;
  return rewrite(skipped, 'sed', 's/^.*-----BEGIN/-----BEGIN/; s/^[[:space:]]*//');
}
