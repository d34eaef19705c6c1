import { PkiError } from '../../support/errors.ts';
import { readText } from '../../support/files.ts';
import type { Terminal } from '../terminal.ts';

/** Gets the passphrase once, when first needed: from `file`, the environment, or a prompt. */
export function passphraseReader(
  file: string | undefined,
  terminal: Terminal,
  options: { confirm?: boolean; variable?: string; prompt?: string } = {},
): () => Promise<string | undefined> {
  const { variable = 'PKI_PASSPHRASE', prompt = 'Passphrase: ' } = options;
  const obtain = async (): Promise<string | undefined> => {
    // Only the first line counts, as in openssl.
    if (file !== undefined) return readText(file).split(/\r?\n/)[0];
    if (terminal.streams.env[variable]) return terminal.streams.env[variable];
    if (!process.stdin.isTTY) return undefined;
    const typed = await promptSecret(prompt, terminal);
    if (options.confirm && typed !== (await promptSecret('Again: ', terminal))) {
      throw new PkiError('WRONG_PASSPHRASE', 'the two passphrases differ');
    }
    return typed;
  };
  let answer: Promise<string | undefined> | undefined;
  return () => (answer ??= obtain());
}

async function promptSecret(prompt: string, terminal: Terminal): Promise<string> {
  const { createInterface } = await import('node:readline');
  // The reader has no output stream, so the typed passphrase is not shown.
  const reader = createInterface({ input: process.stdin, terminal: true });
  terminal.streams.stderr.write(prompt);
  try {
    return await new Promise((resolve, reject) => {
      reader.once('line', resolve);
      reader.once('close', () => reject(new PkiError('USAGE', 'no passphrase was given')));
    });
  } finally {
    reader.close();
    terminal.stderrLine();
  }
}
