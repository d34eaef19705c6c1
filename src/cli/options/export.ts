import type { PairOptions } from '../../export/certificate-with-key.ts';
import type { OutputOptions } from '../../store/output.ts';
import { PkiError } from '../../support/errors.ts';
import { folderFlags, changeOptions } from './change.ts';
import type { FlagValues } from '../command.ts';
import { overwrite } from './flags.ts';
import type { Terminal } from '../terminal.ts';

export const SOURCE_HELP =
  'SOURCE is a certificate file, the PREFIX of pki issue, a kubeconfig, or a user of the cluster.';

/** The flags of the exports that take one certificate and its key. */
export const pairFlags = {
  key: { value: 'FILE', describe: 'The key (default: the one that lies with the certificate)' },
  ca: { value: 'FILE', describe: 'The issuers (default: those that lie with the certificate)' },
  context: { value: 'NAME', describe: "The kubeconfig's context (default: its current one)" },
  overwrite,
  ...folderFlags,
} as const;

export function pairOptions(
  source: string,
  flags: FlagValues<typeof pairFlags>,
  terminal: Terminal,
): PairOptions & OutputOptions {
  const { key, ca, context } = flags;
  return {
    ...changeOptions(flags, terminal),
    source,
    key,
    ca,
    context,
    overwrite: flags.overwrite,
  };
}

/** The node may be an operand, as in `pki export node`, or `--node`, as in `pki flags`. */
export function readNodeArgument(operands: string[], flag: string | undefined): string | undefined {
  const [node, another] = [...operands, ...(flag === undefined ? [] : [flag])];
  if (another !== undefined) throw new PkiError('USAGE', `name one node, not "${another}" too`);
  return node;
}

export const wroteOrWouldWrite = (dryRun: boolean): string => (dryRun ? 'Would write' : 'Wrote');
