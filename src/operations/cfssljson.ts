import { resolve } from 'node:path';
import { splitResponse } from '../cfssl/response.ts';
import { writeOutput } from '../store/output.ts';
import { at } from '../support/errors.ts';
import { backUpReplacedKeys } from '../cfssl/replaced-key.ts';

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

/** Splits cfssl's output into files, replacing any that exist, but never losing a key. */
export async function cfssljson(options: CfssljsonOptions): Promise<CfssljsonResult> {
  const { input, inputName = 'the input', base = 'cert', bare = false, dryRun } = options;
  const outputs = at(inputName, () => splitResponse(input, bare));
  if (options.stdout) {
    const texts = outputs.map(({ content }) =>
      typeof content === 'string' ? content : content.toString('base64'),
    );
    return { files: [], output: `${texts.join('\n')}\n`, warnings: [] };
  }
  const files = outputs.map(({ suffix, content, mode }) => ({
    path: base + suffix,
    content,
    mode,
  }));
  const { kept, warnings } = backUpReplacedKeys(base, files);
  const changes = [...kept, ...files];
  await writeOutput(
    changes.map((file) => ({ ...file, path: resolve(file.path) })),
    { overwrite: true, dryRun },
  );
  return { files: changes.map(({ path }) => path), output: '', warnings };
}
