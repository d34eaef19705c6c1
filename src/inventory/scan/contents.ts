import { basename } from 'node:path';
import type { Kubeconfig } from '../../kubeconfig/read.ts';
import { getOrAdd } from '../../support/collections.ts';
import { prefixError, PkiError } from '../../support/errors.ts';
import { decodeText } from '../../support/files.ts';
import { yamlEncoding } from '../../yaml/encoding.ts';
import type { SourceDocument } from '../../yaml/source.ts';
import { isDer } from '../../x509/pem.ts';
import { type Blocks, readBlocks } from './blocks.ts';
import { type Embedded, embeddedFieldLabel, type FileKind } from '../model.ts';

/** The kind of a file, and what was parsed from it. */
export interface Contents {
  kind: FileKind;
  /** Files of equal bytes share them. */
  bytes: Buffer;
  containers: (Blocks & { embedded?: Embedded })[];
  kubeconfig?: Kubeconfig;
  documents?: SourceDocument[];
  errors: PkiError[];
}

/** A file with such a name should hold a credential, so it is an error if it holds none. */
export const CREDENTIAL_NAME =
  /\.(crt|cer|pem|key|der|kubeconfig)$|^(sa\.pub|kubeconfig|(admin|super-admin|(bootstrap-)?kubelet|controller-manager|scheduler|kube-proxy)\.conf)$/i;

const DOCUMENT =
  /(?:^[ \t-]{0,8}|[{,]\s{0,16})["']?(?:kind["']?: {0,8}["']?(?:Config|Pod|(?:Secret|ConfigMap|CertificateSigningRequest)(?:List)?|Kube(?:let|Proxy|Scheduler)Configuration)\b|current-context["']?:)|^(?:clusters|contexts):|"(?:clusters|contexts)": ?\[|\bcaBundle"?:/m;
const PEM_LINE = /^\uFEFF?-----BEGIN /m;
const JWT = /^(?:Bearer )?eyJ[\w-]+\.[\w-]+\.[\w-]*$/i;
const CSV_ROW = /^[^,\n]*,[^,\n]*,/m;

/** Recognizes files by what they hold, and reads equal bytes once. */
export class ContentReader {
  readonly #blocks = new Map<string, Blocks | undefined>();
  readonly #files = new Map<string, Contents>();
  #documents: typeof import('./documents.ts') | undefined;

  /**
   * `expected` means that something names this file, so more formats are tried and errors are
   * reported.
   */
  async read(bytes: Buffer, path: string, expected: boolean): Promise<Contents> {
    const name = basename(path);
    const mustBeValid = expected || CREDENTIAL_NAME.test(name);
    const cacheKey = bytes.toString('latin1');
    const known = this.#files.get(cacheKey);
    if (known?.kubeconfig)
      return {
        ...known,
        kubeconfig: this.#documents!.kubeconfigAtPath(known.kubeconfig, known.bytes, path),
      };
    if (known) return known;

    const contents = await this.#recognize(bytes, path, mustBeValid);
    const shareable = contents.kind === 'credentials' || contents.kind === 'kubeconfig';
    if (shareable && contents.errors.length === 0) this.#files.set(cacheKey, contents);
    if (contents.kind !== 'other' || contents.errors.length > 0 || !mustBeValid) return contents;
    // Kubernetes reads UTF-16 in YAML alone.
    const isMisencoded = yamlEncoding(bytes) !== 'utf-8' && !/\.ya?ml$/.test(name);
    if (!isMisencoded && !CREDENTIAL_NAME.test(name)) return contents;
    return { ...contents, errors: [unrecognizedError(bytes, path)] };
  }

  async #recognize(bytes: Buffer, path: string, mustBeValid: boolean): Promise<Contents> {
    const plain = (kind: FileKind): Contents => ({ kind, bytes, containers: [], errors: [] });
    const isBinary = isDer(bytes) || bytes.subarray(0, 512).includes(0);
    const text = isBinary ? '' : decodeText(bytes);
    const hasPem = PEM_LINE.test(text);
    const encoding = yamlEncoding(bytes);
    const yaml = encoding === 'utf-8' ? text : new TextDecoder(encoding).decode(bytes);
    if (!hasPem && DOCUMENT.test(yaml))
      return {
        ...(await this.#readDocuments(bytes, path, mustBeValid)),
        bytes,
      };

    const found =
      hasPem || mustBeValid || !text.includes('-----BEGIN ') ? readBlocks(bytes) : undefined;
    if (found && (hasPem || mustBeValid || found.errors.length === 0)) {
      const errors = found.errors.map((error) => prefixError(path, error) as PkiError);
      return { kind: 'credentials', bytes, containers: [found], errors };
    }
    if (JWT.test(text.trim())) return plain('jwt');
    if (/\.(service|conf)$/.test(path) && /^\[Service\]/m.test(text)) return plain('unit');
    return plain((await csvKind(bytes, text, path)) ?? 'other');
  }

  async #readDocuments(
    content: Buffer,
    path: string,
    mustBeValid: boolean,
  ): Promise<Omit<Contents, 'bytes'>> {
    this.#documents ??= await import('./documents.ts');
    const { fields, ...contents } = this.#documents.readDocuments(content, path, mustBeValid);
    const containers = fields.flatMap(({ embedded, bytes, base64, required }) => {
      const found = getOrAdd(this.#blocks, bytes.toString('latin1'), () => readBlocks(bytes));
      const place = (): string => `${path} (${embeddedFieldLabel({ embedded })})`;
      if (!found) {
        if (required) contents.errors.push(unrecognizedError(bytes, place()));
        return [];
      }
      for (const error of found.errors)
        contents.errors.push(prefixError(place(), error) as PkiError);
      if (!found.base64) return [{ ...found, base64, embedded }];
      if (required)
        contents.errors.push(new PkiError('INVALID_SYNTAX', `${place()}: in base64 twice`));
      return [];
    });
    return { ...contents, containers };
  }
}

async function csvKind(bytes: Buffer, text: string, path: string): Promise<FileKind | undefined> {
  // One that a spreadsheet saved may have no commas.
  const isNamed = /token[^/]*\.csv$/i.test(path);
  const hasRows =
    CSV_ROW.test(text.slice(0, 4096)) && !/\.(json|ya?ml|md|sh|log|[jt]s)$/i.test(path);
  if (!isNamed && !hasRows) return undefined;
  const { detectSecretsFileKind: kindOfSecretsFile, parseTokenFile } =
    await import('../../tokens/token-file.ts');
  const kind = kindOfSecretsFile(parseTokenFile(bytes, path));
  return kind && (kind === 'tokens' ? 'token-file' : 'password-file');
}

/** Says why nothing was found in `bytes`, without quoting them. */
export function unrecognizedError(bytes: Buffer, place: string): PkiError {
  const failure = (cause: string, hint?: string): PkiError =>
    new PkiError('UNRECOGNIZED_INPUT', `${place}: ${cause}`, { hint });
  if (bytes.length === 0) return failure('is empty');
  if (yamlEncoding(bytes) !== 'utf-8') {
    return failure('is saved as UTF-16', 'convert it: iconv -f UTF-16 -t UTF-8');
  }
  return failure('holds no certificate, key, kubeconfig or token');
}
