import { execCredential } from '../../operations/credential/exec.ts';
import { PkiError } from '../../support/errors.ts';
import { defineCommand } from '../command.ts';
import { dir, passphraseFile } from '../options/flags.ts';
import { passphraseReader } from '../options/passphrase.ts';
import { warnIfUnfinished } from '../unfinished.ts';

export default defineCommand({
  operands: '[PROFILE]',
  details:
    'kubectl runs this, and gets a new key with a certificate of an hour or less, so whoever holds ' +
    'the CA needs no lasting admin file. PROFILE is admin, or with --user, user. Nothing is ' +
    'written or recorded.',
  flags: {
    'print-kubeconfig': { describe: 'Instead, print a kubeconfig that runs this command' },
    user: { value: 'NAME', alias: 'cn', describe: "The user (default: the profile's)" },
    group: { value: 'NAME', repeatable: true, describe: "Its groups (default: the profile's)" },
    expiry: { value: 'DURATION', describe: 'How long it lasts (default and limit: 1h)' },
    'ca-cert': { value: 'FILE', describe: "A CA to sign with instead of the cluster folder's" },
    'ca-key': { value: 'FILE', describe: 'Its key' },
    server: { value: 'URL', describe: "The kubeconfig's server (default: cluster.yaml's)" },
    dir,
    'passphrase-file': passphraseFile,
  },
  examples: [
    [
      'pki credential --print-kubeconfig > on-demand.conf',
      'Write an admin kubeconfig that holds no secret',
    ],
    [
      'pki credential --user dodo --group dev --expiry 10m',
      'Print an ExecCredential, as for kubectl',
    ],
  ],
  async run(flags, [profile], terminal) {
    if (!flags['ca-cert']) warnIfUnfinished(flags.dir, terminal);
    const options = {
      ...flags,
      profile,
      groups: flags.group,
      caCert: flags['ca-cert'],
      caKey: flags['ca-key'],
    };
    const file = flags['passphrase-file'];
    if (flags['print-kubeconfig']) {
      const { credentialKubeconfig } = await import('../../operations/credential/kubeconfig.ts');
      const command = process.argv[1];
      return terminal.data(
        await credentialKubeconfig({ ...options, command, passphraseFile: file }),
      );
    }
    if (flags.server) throw new PkiError('USAGE', '--server needs --print-kubeconfig');
    const execInfo = terminal.streams.env.KUBERNETES_EXEC_INFO;
    terminal.json(
      await execCredential({ ...options, execInfo, passphrase: passphraseReader(file, terminal) }),
    );
  },
});
