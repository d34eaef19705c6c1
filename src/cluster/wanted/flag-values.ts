import { posix } from 'node:path';
import { PkiError } from '../../support/errors.ts';
import { suggest } from '../../support/wording.ts';
import { DEFAULT_INSTALL_DIR } from '../layout.ts';

/** A file in the node's bundle. `installedAt` is set if its text names the bundle's folder. */
interface BundleFile {
  file: string;
  installedAt?: string;
}

/** A list is the values of a flag that is given several times. */
export type FlagValue = string | string[] | BundleFile;
/** By name, without the dashes. One that is `undefined` is left out. */
export type WantedFlags = Record<string, FlagValue | undefined>;

export const bundleFile = (path: string): BundleFile => ({ file: path });

/** Formats a duration for a Go program's flag. */
export const goDuration = (milliseconds: number | undefined): string | undefined =>
  milliseconds === undefined ? undefined : `${Math.round(milliseconds) / 1000}s`;

/** Formats each flag as `--flag=value`, with file paths under `installDir`. */
export function formatFlags(flags: WantedFlags, installDir?: string): string[] {
  const given = Object.entries(flags).flatMap(([name, value = []]) =>
    [value].flat().map((one) => ({ name, value: one })),
  );
  const [requiredDir] = given.flatMap(
    ({ value }) => (typeof value === 'object' && value.installedAt) || [],
  );
  const folder = installDir ?? requiredDir ?? DEFAULT_INSTALL_DIR;
  if (requiredDir && posix.join(requiredDir, '/') !== posix.join(folder, '/')) {
    throw new PkiError(
      'USAGE',
      `the bundle works only in ${requiredDir}, not in ${folder}: ImagePolicyWebhook finds its kubeconfig by an absolute path`,
      {
        hint: `set admission.imagePolicyWebhook.installDir in cluster.yaml, and run: ${suggest('apply')}`,
      },
    );
  }
  return given.map(
    ({ name, value }) =>
      `--${name}=${typeof value === 'string' ? value : posix.join(folder, value.file)}`,
  );
}
