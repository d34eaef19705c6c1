import { existsSync } from 'node:fs';
import { resolve, sep } from 'node:path';
import { clusterDir } from '../../cluster/directory.ts';
import { realPath } from '../../store/targets.ts';
import { PkiError } from '../../support/errors.ts';
import { option } from '../../support/wording.ts';

/** Refuses an `--out` that is not a file name prefix, or that would overwrite a signing key. */
export function checkOutputPrefix(
  out: string,
  options: { dir?: string; caKey?: string; overwrite?: boolean },
): void {
  if (/(^|[/\\])\.{0,2}$|\.(crt|key|pem)$/.test(out)) {
    throw new PkiError('USAGE', `${option('out')}: "${out}" is not the start of a file's name`, {
      hint: `.crt and .key are added to it: ${option('out')} certs/web writes certs/web.crt`,
    });
  }
  if (!options.overwrite || !existsSync(`${out}.key`)) return;
  const real = (...path: string[]): string => realPath(resolve(...path));
  const key = real(`${out}.key`);
  const isSigningKey =
    key.startsWith(real(clusterDir(options.dir), 'ca') + sep) ||
    (options.caKey !== undefined && key === real(options.caKey));
  if (isSigningKey) {
    throw new PkiError('FILE_EXISTS', `${out}.key: is a signing key, and is never overwritten`, {
      hint: `choose another ${option('out')}`,
    });
  }
}
