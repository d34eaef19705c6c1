import { exportRenewTimer, exportSystemd } from '../../../operations/export/systemd.ts';
import { PkiError } from '../../../support/errors.ts';
import { defineCommand } from '../../command.ts';
import { readNodeArgument } from '../../options/export.ts';
import { dir, dryRun, installDir, json, overwrite } from '../../options/flags.ts';
import { warnIfUnfinished } from '../../unfinished.ts';
import { showSystemdExport } from '../../views/systemd.ts';

const nodeFlags = {
  node: { value: 'NAME', describe: 'The same as NODE' },
  'install-dir': installDir,
  'bin-dir': {
    value: 'DIR',
    describe: 'Where the node has its programs (default: /usr/local/bin)',
  },
} as const;

const timerFlags = {
  exec: { value: 'CMD', describe: 'Timer: what to run after a renewal, such as a restart' },
  within: { value: 'DURATION', describe: 'Timer: renew what expires within this time' },
  'passphrase-file': { value: 'FILE', describe: 'Timer: holds the passphrase of encrypted keys' },
  program: { value: 'FILE', describe: 'Timer: the path of pki (default: this installation)' },
} as const;

export default defineCommand({
  operands: '[NODE|PATH...]',
  details:
    "Gives a unit for each of NODE's components, with the flags of pki flags, and the kubelet's " +
    'config file. With --renew-timer, gives instead a service and a timer that renew the PATHs daily.',
  flags: {
    out: { value: 'DIR', describe: 'Write the files here, not to standard output' },
    ...nodeFlags,
    'renew-timer': { describe: 'Give the timer that runs pki renew' },
    ...timerFlags,
    overwrite,
    dir,
    'dry-run': dryRun,
    json,
  },
  examples: [
    ['pki export systemd cp-1 --out units', "cp-1's units and its kubelet's config file"],
    [
      'pki export systemd --renew-timer /etc/kubernetes --out timer --exec \'sh -c "$PKI_RESTART_SCRIPT"\'',
      'Renew the cluster folder daily',
    ],
  ],
  async run(flags, operands, terminal) {
    const isTimer = flags['renew-timer'];
    const misplacedFlag = Object.keys(isTimer ? nodeFlags : timerFlags).find(
      (name) => flags[name as keyof typeof flags],
    );
    if (misplacedFlag) {
      throw new PkiError(
        'USAGE',
        `--${misplacedFlag} ${isTimer ? 'does not go with' : 'needs'} --renew-timer`,
      );
    }
    const out = flags.out === '-' ? undefined : flags.out;
    const output = { dir: flags.dir, out, overwrite: flags.overwrite, dryRun: flags['dry-run'] };
    if (!isTimer) warnIfUnfinished(flags.dir, terminal);
    const result = await (isTimer
      ? exportRenewTimer({
          ...output,
          paths: operands,
          exec: flags.exec,
          within: flags.within,
          passphraseFile: flags['passphrase-file'],
          program: flags.program,
        })
      : exportSystemd({
          ...output,
          node: readNodeArgument(operands, flags.node),
          installDir: flags['install-dir'],
          binDir: flags['bin-dir'],
        }));
    if (isTimer && !flags.exec) {
      terminal.warn('without --exec, nothing installs or restarts what the timer renews');
    }
    if (flags.json) terminal.json(result);
    else showSystemdExport(result, flags['install-dir'], terminal);
  },
});
