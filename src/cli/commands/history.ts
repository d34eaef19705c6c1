import { history } from '../../operations/history.ts';
import { defineCommand } from '../command.ts';
import { dir, json, stateDir, verbose } from '../options/flags.ts';
import { showHistory } from '../views/history.ts';

export default defineCommand({
  operands: '[PATH]',
  details:
    'PATH is a folder, or a file such as a kubeconfig (default: the cluster folder). ' +
    'The last 50 changes are kept, newest first.',
  flags: { dir, 'state-dir': stateDir, verbose, json },
  examples: [
    ['pki history', 'List the changes to the cluster folder'],
    ['pki history ~/.kube/config --verbose', 'List the edits of a kubeconfig'],
  ],
  async run(flags, [path], terminal) {
    const report = history({ path, dir: flags.dir, stateDir: flags['state-dir'] });
    if (report.unfinished) {
      const next = 'the next command that writes completes or discards it';
      terminal.warn(`a change (${report.unfinished.command}) is unfinished; ${next}`);
    }
    if (flags.json) terminal.json(report);
    else showHistory(report, flags.verbose, terminal);
  },
});
