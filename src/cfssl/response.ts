import { isRecord } from '../support/collections.ts';
import { PkiError } from '../support/errors.ts';

/** A file that cfssljson writes from one field of a response. */
export interface ResponseFile {
  /** The text that follows the base name. */
  suffix: string;
  content: string | Buffer;
  /** The file mode before the umask is applied. */
  mode: number;
}

const FIELDS: [names: string[], suffix: string, mode: number][] = [
  [['cert', 'certificate'], '.pem', 0o664],
  [['key', 'private_key'], '-key.pem', 0o600],
  [['encrypted_key'], '-key.enc', 0o600],
  [['csr', 'certificate_request'], '.csr', 0o644],
];

/**
 * Splits cfssl's output into files. `bare` output is from a command; otherwise it is from the API.
 */
export function splitResponse(text: string, bare: boolean): ResponseFile[] {
  const response = parseResponse(text);
  const fields = bare ? response : unwrap(response);
  const files: ResponseFile[] = [];
  for (const [names, suffix, mode] of FIELDS) {
    const content = names.map((name) => textField(fields, name)).find(Boolean);
    if (content) files.push({ suffix, content, mode });
  }
  const bundle = isRecord(fields.result) && fields.result.bundle;
  if (isRecord(bundle)) {
    const [chain, root] = [textField(bundle, 'bundle'), textField(bundle, 'root')];
    if (!chain || !root) throw new PkiError('INVALID_SYNTAX', 'the bundle lacks its chain or root');
    files.push({ suffix: '-bundle.pem', content: `${chain}\n${root}`, mode: 0o644 });
    files.push({ suffix: '-root.pem', content: root, mode: 0o644 });
  }
  const ocsp = textField(fields, 'ocspResponse');
  if (ocsp)
    files.push({ suffix: '-response.der', content: Buffer.from(ocsp, 'base64'), mode: 0o644 });
  if (files.length > 0) return files;
  throw new PkiError('UNRECOGNIZED_INPUT', 'holds no certificate, key or request', {
    hint: bare && 'success' in response ? "leave out -bare for a server's response" : undefined,
  });
}

function parseResponse(text: string): Record<string, unknown> {
  if (text.trim() === '') {
    throw new PkiError('INVALID_SYNTAX', 'is empty', { hint: "see cfssl's own error, above" });
  }
  let response: unknown;
  try {
    response = JSON.parse(text);
  } catch {
    // The parser's message quotes the text, which holds a key.
  }
  if (!isRecord(response)) throw new PkiError('INVALID_SYNTAX', 'is not a JSON object');
  return response;
}

function unwrap({ success, result, errors }: Record<string, unknown>): Record<string, unknown> {
  if (success === true && isRecord(result)) return result;
  if (success === undefined) {
    throw new PkiError('UNRECOGNIZED_INPUT', "is not a cfssl server's response", {
      hint: "add -bare for the output of cfssl's commands",
    });
  }
  const reasons = [errors].flat().flatMap((error) => (isRecord(error) ? `${error.message}` : []));
  throw new PkiError('COMMAND_FAILED', ['the request failed', ...reasons].join(': '));
}

function textField(fields: Record<string, unknown>, name: string): string {
  const value = fields[name] ?? '';
  if (typeof value !== 'string') throw new PkiError('INVALID_SYNTAX', `"${name}" must be text`);
  return value;
}
