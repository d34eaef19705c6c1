import { createHash } from 'node:crypto';
import { statSync } from 'node:fs';
import { basename, dirname, join, resolve } from 'node:path';
import { splitResponse } from '../cfssl/response.ts';
import type { FileChange } from '../store/changes.ts';
import { writeOutput } from '../store/output.ts';
import { at, PkiError } from '../support/errors.ts';
import { readIfPresent } from '../support/files.ts';
import { readCertificates } from '../x509/certificate.ts';

export interface CfssljsonOptions {
  /** cfssl's JSON output. */
  input: string;
  /** What errors call the input. */
  inputName?: string;
  /** The files are `BASE.pem`, `BASE-key.pem` and `BASE.csr`. Default: `cert`. */
  base?: string;
  /** The input is a command's output, not a server's response. */
  bare?: boolean;
  /** Return the contents in `output`, and write nothing. */
  stdout?: boolean;
  dryRun?: boolean;
}

export interface CfssljsonResult {
  files: string[];
  /** Empty without `stdout`. */
  output: string;
  warnings: string[];
}

/** Splits cfssl's output into files, replacing any that exist, but never losing a CA's key. */
export async function cfssljson(options: CfssljsonOptions): Promise<CfssljsonResult> {
  const { input, inputName = 'the input', base = 'cert', bare = false, dryRun } = options;
  const parts = at(inputName, () => splitResponse(input, bare));
  if (options.stdout) {
    const texts = parts.map(({ content }) =>
      typeof content === 'string' ? content : content.toString('base64'),
    );
    return { files: [], output: `${texts.join('\n')}\n`, warnings: [] };
  }
  const files = parts.map(({ suffix, content, mode }) => ({ path: base + suffix, content, mode }));
  const newKey = parts.find(({ suffix }) => suffix === '-key.pem')?.content;
  const { kept, warnings } = replacedKey(base, newKey);
  const changes = [...kept, ...files];
  await writeOutput(
    changes.map((file) => ({ ...file, path: resolve(file.path) })),
    { overwrite: true, dryRun },
  );
  return { files: changes.map(({ path }) => path), output: '', warnings };
}

/** Running a guide's script a second time must not destroy the CA that a cluster trusts. */
function replacedKey(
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
  const mark = createHash('sha256').update(certificate).digest('hex').slice(0, 8);
  const copy = join(dirname(path), `.replaced-${mark}-${basename(path, '-key.pem')}`);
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
