import { unrecognizedError } from '../inventory/scan/contents.ts';
import { Describer } from '../inspect/describe.ts';
import { readInventory } from '../inventory/inventory.ts';
import type { Item } from '../inspect/items.ts';
import { inScope } from '../inventory/model.ts';
import {
  type FileProblem,
  plainProblem,
  type UnfinishedChange,
  unfinishedChanges,
} from '../inspect/notices.ts';
import { pkiCommand } from '../support/command-line.ts';
import { PkiError } from '../support/errors.ts';
import { abridge } from '../support/text.ts';
import type { Passphrase } from '../x509/key-files.ts';
import { type Abortable, checkpoint } from '../support/abort.ts';
import { describeEndpoint } from '../inspect/describe-endpoint.ts';
import { keySources } from '../inspect/key-sources.ts';
import { withoutSecrets } from '../support/secrets.ts';

export interface InspectOptions extends Abortable {
  /** Files, folders, `-` for standard input, and `https://` endpoints. */
  inputs: readonly string[];
  /** Where a node is mounted: absolute paths are looked for inside it. */
  rootfs?: string;
  /** More files (keys, certificates, JWKS) in which to look for the key that signed a token. */
  keys?: readonly string[];
  /** The name to ask endpoints for, if it is not their host. */
  serverName?: string;
  /** Opens encrypted keys and PKCS#12 files. Without it they are only named. */
  passphrase?: Passphrase;
  /** Include every extension. */
  verbose?: boolean;
  now?: Date;
}

export interface InspectReport {
  items: Item[];
  problems: FileProblem[];
  unfinished: UnfinishedChange[];
}

const isUrl = (input: string): boolean => /^[a-z]+:\/\//i.test(input);

/**
 * Says what the inputs hold. Returns no key or token, runs no exec plugin and writes nothing. What
 * cannot be read is among the `problems`, and the rest go on.
 *
 * @throws {PkiError} `UNRECOGNIZED_INPUT` if there is nothing at all to report.
 */
export async function inspect(options: InspectOptions): Promise<InspectReport> {
  const { inputs, rootfs, passphrase, verbose = false, now = new Date() } = options;
  const paths = inputs.filter((input) => !isUrl(input));
  // Refuse a pasted token here, or the "no such file" error would print it.
  if (paths.some((path) => /^(Bearer )?eyJ[\w-]+\.eyJ/.test(path))) {
    throw new PkiError('USAGE', 'an INPUT is a token, not a file', {
      hint: `pipe it to: ${pkiCommand({}, 'inspect', '-')}`,
    });
  }
  const inventory = await readInventory(paths, { rootfs, nearby: false, keepGoing: true });
  const summarize = verbose
    ? (await import('../x509/extension-text.ts')).summarizeExtension
    : undefined;
  const context = { inventory, now, summarize, passphrase };
  const describer = new Describer(context, await keySources(inventory, options));
  const { items, problems } = describer;

  for (const file of inventory.files.filter(inScope)) {
    await checkpoint();
    const before = items.length + problems.length;
    await describer.describe(file);
    const foundNothing = items.length + problems.length === before && file.errors.length === 0;
    if (!foundNothing || !file.named) continue;

    const { message, hint } = unrecognizedError(file.bytes, file.path);
    problems.push({ kind: 'damaged', path: file.path, message, hint });
  }
  const served = await Promise.all(
    inputs.filter(isUrl).map((url) => describeEndpoint(url, options, context, problems)),
  );

  const report = {
    items: [...items, ...served.flat()],
    problems: [...inventory.problems, ...problems].map(plainProblem),
    unfinished: unfinishedChanges(inventory),
  };
  if (report.items.length + report.problems.length > 0) return withoutSecrets(report);
  throw new PkiError(
    'UNRECOGNIZED_INPUT',
    `${abridge(inputs)}: no certificate, key, kubeconfig or token found`,
  );
}
