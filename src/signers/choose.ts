import type { Passphrase } from '../x509/key-files.ts';
import { fileKeyring } from './file-keyring.ts';
import type { Keyring } from './keyring.ts';
import { previewKeyring } from './preview-keyring.ts';

/** The one place that decides whether a command may sign and decrypt. */
export function chooseKeyring(options: { dryRun?: boolean; passphrase?: Passphrase }): Keyring {
  return options.dryRun ? previewKeyring() : fileKeyring(options.passphrase);
}
