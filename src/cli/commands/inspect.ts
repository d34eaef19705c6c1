import { inspect } from '../../operations/inspect.ts';
import { defineCommand } from '../command.ts';
import { json, passphraseFile, rootfs, verbose } from '../options/flags.ts';
import { passphraseReader } from '../options/passphrase.ts';
import { showItems } from '../views/inspect.ts';
import { showNotices } from '../views/notices.ts';

export default defineCommand({
  operands: 'INPUT...',
  details:
    'INPUT is a file, a folder, - for standard input, or an https:// endpoint. Things are known by ' +
    'their content, under any name. No key or token is printed, and no exec plugin is run. ' +
    'Exits 1 if a part could not be read, and 2 if nothing could.',
  flags: {
    key: {
      value: 'FILE',
      repeatable: true,
      describe: 'A key, certificate or JWKS to verify tokens with',
    },
    'server-name': {
      value: 'NAME',
      describe: 'The name to ask an endpoint for (default: its host)',
    },
    'passphrase-file': {
      ...passphraseFile,
      describe: 'Opens encrypted keys and PKCS#12 files (default: $PKI_PASSPHRASE)',
    },
    rootfs,
    verbose: { ...verbose, describe: 'Show every extension, the serial and the fingerprints' },
    json,
  },
  examples: [
    ['pki inspect cluster/users/admin.conf', 'Who a kubeconfig is, and until when'],
    ['pki inspect cluster/nodes/cp-1 --verbose', 'Everything that a node holds'],
    ['kubectl get secrets -A -o yaml | pki inspect -', 'The certificates and tokens in Secrets'],
    ['pki inspect https://127.0.0.1:6443', 'What a server serves'],
  ],
  async run(flags, inputs, terminal) {
    const now = new Date();
    const file = flags['passphrase-file'];
    const report = await inspect({
      inputs,
      rootfs: flags.rootfs,
      keys: flags.key,
      serverName: flags['server-name'],
      // Looking at an encrypted key is no reason to stop and ask for its passphrase.
      passphrase:
        (file ?? terminal.streams.env.PKI_PASSPHRASE)
          ? passphraseReader(file, terminal)
          : undefined,
      verbose: flags.verbose,
      now,
    });
    if (flags.json) terminal.json(report);
    else showItems(report.items, { now, verbose: flags.verbose }, terminal);
    showNotices(report, terminal);
    if (report.problems.length === 0) return 0;
    return report.items.length > 0 ? 1 : 2;
  },
});
