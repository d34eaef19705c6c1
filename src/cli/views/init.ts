import { join } from 'node:path';
import type { ApplyResult } from '../../operations/apply.ts';
import { formatDate } from '../../support/duration.ts';
import { abridge, count, shellWord } from '../../support/text.ts';
import { styled, type Terminal } from '../terminal.ts';
import { dirFlag, showApplied, showFiles, showNotes, showSteps } from './apply.ts';

export function showInitialized(result: ApplyResult, terminal: Terminal): void {
  const { dir, files, issued, install } = result;
  const inFolder = (path: string): string => shellWord(join(dir, path));
  if (result.dryRun) {
    showFiles(result, terminal, true);
    return terminal.line(
      styled('bold', `Would write ${count(files.length, 'file')}. Nothing was written.`),
    );
  }
  if (result.requests.length > 0) return showApplied(result, terminal);
  if (install.length === 0) {
    terminal.line(`Edit ${inFolder('cluster.yaml')}, then run pki init${dirFlag(dir)} again.`);
    return showNotes(result, terminal);
  }

  terminal.line(styled('bold', `Created ${dir}`), ` for ${result.name} at ${result.endpoint}`);
  const users = files
    .filter(({ path }) => path.startsWith('users/'))
    .map(({ path }) => path.slice(6));
  terminal.table(
    [
      ['cluster.yaml', 'edit it, then run pki apply'],
      ['ca/', 'the CAs and the service-account key: back these up'],
      ['nodes/', abridge(install)],
      ['users/', abridge(users, 3)],
      ['resources/', 'the bindings that these identities need'],
    ],
    '  ',
  );
  if (issued.length > 0) {
    const firstEnd = issued.reduce(
      (end, { notAfter }) => (notAfter < end ? notAfter : end),
      issued[0]!.notAfter,
    );
    terminal.line(
      `${count(issued.length, 'certificate')}, the first to expire on ${formatDate(firstEnd)}.`,
    );
  }
  const adopted = issued.filter(({ reason }) => reason === 'imported').length;
  if (adopted > 0) {
    terminal.paragraph(
      `${adopted} of them are the cluster's own, unchanged, so nothing needs installing or restarting. Check the result with: pki doctor${dirFlag(dir)}`,
    );
    return showNotes(result, terminal);
  }
  const node = install[0];
  showSteps(
    [
      [
        "Unpack each node's bundle in its /etc/kubernetes:",
        `  pki export node ${node}${dirFlag(dir)}`,
      ],
      [
        'Start each component with its flags:',
        `  pki flags kube-apiserver --node ${node}${dirFlag(dir)}`,
      ],
      [
        'Bind the roles; from then on, use users/admin.conf:',
        ...result.prepare.map((command) => `  ${command}`),
        `  kubectl --kubeconfig ${inFolder('users/super-admin.conf')} \\`,
        `    apply -f ${inFolder('resources')}`,
      ],
    ],
    terminal,
  );
  showNotes(result, terminal);
}
