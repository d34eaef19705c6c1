import { createHash } from 'node:crypto';
import { statSync } from 'node:fs';
import { basename, dirname, join } from 'node:path';
import type { FileChange } from '../store/changes.ts';
import { PkiError } from '../support/errors.ts';
import { readIfPresent } from '../support/files.ts';
import { readCertificates } from '../x509/certificate.ts';

/** Running a guide's script a second time must not destroy the CA that a cluster trusts. */
export function backUpReplacedCa(
  base: string,
  newKey: string | Buffer | undefined,
): { kept: FileChange[]; warnings: string[] } {
  const path = `${base}-key.pem`;
  const isFile = newKey && statSync(path, { throwIfNoEntry: false })?.isFile();
  const key = isFile ? readIfPresent(path) : undefined;
  if (!key || key.equals(Buffer.from(newKey!))) return { kept: [], warnings: [] };
  const certificate = readIfPresent(`${base}.pem`);
  if (!certificate || !holdsCa(certificate)) {
    return { kept: [], warnings: [`${path} held another key, which is replaced`] };
  }
  const shortHash = createHash('sha256').update(certificate).digest('hex').slice(0, 8);
  const copy = join(dirname(path), `.replaced-${shortHash}-${basename(path, '-key.pem')}`);
  return {
    kept: [
      { path: `${copy}-key.pem`, content: key, mode: 0o600 },
      { path: `${copy}.pem`, content: certificate, mode: 0o644 },
    ],
    warnings: [`${path} held another CA's key; that CA is kept as ${copy}.pem and -key.pem`],
  };
}

function holdsCa(bytes: Buffer): boolean {
  try {
    return readCertificates(bytes)[0].isCA;
  } catch (error) {
    if (error instanceof PkiError) return false;
    throw error;
  }
}
