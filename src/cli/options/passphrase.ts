import { isUtf8 } from 'node:buffer';
import { currentSignal, throwIfAborted } from '../../support/abort.ts';
import { PkiError } from '../../support/errors.ts';
import { decodeText, readBytes, STANDARD_INPUT } from '../../support/files.ts';
import type { Terminal } from '../terminal.ts';

/** Gets the passphrase once, when first needed: from `file`, the environment, or a prompt. */
export function passphraseReader(
  file: string | undefined,
  terminal: Terminal,
  options: { confirm?: boolean; variable?: string; prompt?: string } = {},
): () => Promise<string | undefined> {
  const { variable = 'PKI_PASSPHRASE', prompt = 'Passphrase: ' } = options;
  const obtain = async (): Promise<string | undefined> => {
    // A plain read of the terminal would show the passphrase, and could not be interrupted.
    if ((file === STANDARD_INPUT || file === '/dev/stdin') && process.stdin.isTTY)
      return promptSecret(prompt, terminal);
    if (file !== undefined) return readFirstLine(file);
    if (terminal.streams.env[variable]) return terminal.streams.env[variable];
    if (!process.stdin.isTTY) return undefined;
    const typed = await promptSecret(prompt, terminal);
    if (options.confirm && typed !== (await promptSecret('Again: ', terminal))) {
      throw new PkiError('WRONG_PASSPHRASE', 'the two passphrases differ');
    }
    return typed;
  };
  let answer: Promise<string | undefined> | undefined;
  return () => (answer ??= options.confirm ? obtain().then(checkNewPassphrase) : obtain());
}

/** Only the first line counts, as in openssl. */
function readFirstLine(file: string): string {
  const bytes = readBytes(file);
  const line = bytes.subarray(0, bytes.indexOf('\n') + 1 || undefined);
  if (isUtf8(line)) return decodeText(line).replace(/\r?\n$/, '');
  throw new PkiError('INVALID_SYNTAX', `${file}: line 1 is not UTF-8 text`, {
    hint: 'save it as UTF-8; if pki 0.1.0 encrypted keys with this file, CHANGELOG.md has the step',
  });
}

/** UTF-16 leaves NULs in text, and Node puts U+FFFD for each byte of a variable that is not UTF-8. */
function checkNewPassphrase(passphrase: string | undefined): string | undefined {
  if (!['\0', '\uFFFD'].some((character) => passphrase?.includes(character))) return passphrase;
  throw new PkiError('INVALID_SYNTAX', 'the new passphrase is not UTF-8 text');
}

async function promptSecret(prompt: string, terminal: Terminal): Promise<string> {
  const { createInterface } = await import('node:readline');
  throwIfAborted();
  // The reader has no output stream, so the typed passphrase is not shown.
  const reader = createInterface({ input: process.stdin, terminal: true, signal: currentSignal() });
  // The reader takes Ctrl-C as a key, so no signal comes of it.
  reader.once('SIGINT', () => process.kill(process.pid, 'SIGINT'));
  terminal.streams.stderr.write(prompt);
  try {
    return await new Promise((resolve, reject) => {
      reader.once('line', resolve);
      reader.once('close', () => reject(new PkiError('USAGE', 'no passphrase was given')));
    });
  } catch (error) {
    throwIfAborted();
    throw error;
  } finally {
    reader.close();
    terminal.stderrLine();
  }
}
