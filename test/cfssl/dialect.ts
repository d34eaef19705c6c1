import { join } from 'node:path';
import { cfssl } from '../../src/operations/cfssl.ts';
import { readCertificates } from '../../src/x509/certificate.ts';
import { tempDir } from '../harness/pki.ts';

/** A folder of `files` (objects become JSON), and `words` with each name of one made a path. */
export function commandLine(words, files = {}) {
  const text = (content) => (typeof content === 'string' ? content : JSON.stringify(content));
  const dir = tempDir(Object.fromEntries(Object.entries(files).map(([n, c]) => [n, text(c)])));
  const list = typeof words === 'string' ? words.split(' ') : words;
  return list.map((word) => (Object.hasOwn(files, word) ? join(dir, word) : word));
}

/** Runs our cfssl in process: its JSON's fields, the parsed `certificate` and the `warnings`. */
export async function ours(words, files, options) {
  const { output, warnings } = await cfssl({
    args: commandLine(words, files),
    env: {},
    ...options,
  });
  const fields = output.startsWith('{') ? JSON.parse(output) : {};
  const certificate = fields.cert && readCertificates(fields.cert)[0];
  return { ...fields, certificate, output, warnings };
}

export const caFiles = ({ cert, key }) => ({ 'ca.pem': cert, 'ca-key.pem': key });
export const CA = '-ca ca.pem -ca-key ca-key.pem';
