import { undo } from '../../operations/undo.ts';
import { defineCommand } from '../command.ts';
import { dir, dryRun, json, stateDir, verbose } from '../options/flags.ts';
import { showUndo } from '../views/history.ts';

export default defineCommand({
  operands: '[PATH]',
  details:
    'Takes back, whole, the last change that wrote PATH or a file in it (default: the cluster ' +
    'folder). Run it again to go further back. It refuses if a file has changed since, and never ' +
    'deletes the last copy of a CA, signing or encryption key.',
  flags: { dir, 'state-dir': stateDir, 'dry-run': dryRun, verbose, json },
  examples: [
    ['pki undo --dry-run', 'See what undoing the last change would do'],
    ['pki undo /etc/kubernetes', 'Take back a renewal'],
    ['pki undo ~/.kube/config', 'Take back the last edit of a kubeconfig'],
  ],
  async run(flags, [path], terminal) {
    const report = await undo({
      path,
      dir: flags.dir,
      stateDir: flags['state-dir'],
      dryRun: flags['dry-run'],
      onProgress: terminal.progress,
    });
    if (flags.json) terminal.json(report);
    else showUndo(report, flags.verbose, terminal);
  },
});
