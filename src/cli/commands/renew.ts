import { renew, type RenewResult } from '../../operations/renew.ts';
import { hookEnvironment } from '../../rollout/hook.ts';
import { PkiError } from '../../support/errors.ts';
import { defineCommand } from '../command.ts';
import { warnAboutStaleKubeconfigs, treeFlags, treeOptions } from '../options/tree.ts';
import { showRenewed } from '../views/renew.ts';

export default defineCommand({
  operands: '[PATH...]',
  details:
    'Renews what pki status calls due, in every copy, with the cluster up or down. Only the ' +
    'serial, the dates and the signature change. With nothing due it writes nothing. Exits 1 if ' +
    'something that needs renewing could not be renewed.',
  flags: {
    all: { describe: 'Renew every certificate but the CAs, due or not' },
    within: { value: 'DURATION', describe: 'Take what ends within this time as due' },
    expiry: { value: 'DURATION', describe: "The new lifetime (default: each certificate's own)" },
    rekey: { describe: 'Replace the keys too, unless one signs service-account tokens' },
    'include-ca': { describe: 'Also extend each CA that is due, on its own key' },
    'ca-expiry': { value: 'DURATION', describe: "The CAs' new lifetime (default: their own)" },
    exec: {
      value: 'CMD',
      describe: 'Run this shell command after a change; $PKI_RESTART_SCRIPT holds the restarts',
    },
    ...treeFlags,
  },
  examples: [
    ['pki renew', 'Renew what is due in the cluster folder'],
    ['pki renew --all --rekey --dry-run', 'See what new keys for everything would change'],
    ['pki renew /etc/kubernetes --include-ca', 'Revive a kubeadm node, even with expired CAs'],
    ['pki renew /etc/kubernetes --kubeconfig ~/.kube/config', 'Refresh your own copy too'],
  ],
  async run(flags, paths, terminal) {
    const options = treeOptions(flags, paths, terminal);
    const result = await renew({
      ...options,
      all: flags.all,
      within: flags.within,
      expiry: flags.expiry,
      rekey: flags.rekey,
      includeCA: flags['include-ca'],
      caExpiry: flags['ca-expiry'],
    });
    if (flags.json) terminal.json(result);
    else showRenewed(result, terminal, flags.verbose);
    await warnAboutStaleKubeconfigs(result.renewed, options, terminal);
    if (flags.exec !== undefined && result.files.length > 0 && !result.dryRun)
      await runExecHook(flags.exec, result, flags.json);
    return result.skipped.length > 0 ? 1 : 0;
  },
});

async function runExecHook(
  command: string,
  { rollout }: RenewResult,
  json: boolean,
): Promise<void> {
  const { spawnSync } = await import('node:child_process');
  const { status, signal, error } = spawnSync(command, {
    shell: true,
    env: { ...process.env, ...hookEnvironment(rollout), PKI_PASSPHRASE: undefined },
    // With --json, the hook prints to standard error, so standard output stays one JSON document.
    stdio: ['inherit', json ? 2 : 'inherit', 'inherit'],
  });
  if (status === 0) return;
  const cause = error?.message ?? (signal ? `killed by ${signal}` : `exit ${status}`);
  throw new PkiError('COMMAND_FAILED', `--exec failed (${cause}); the renewal is in place`, {
    hint: 'run the command yourself: the next pki renew has nothing to change, and will not',
  });
}
