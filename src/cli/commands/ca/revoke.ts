import { revoke } from '../../../operations/ca/revoke.ts';
import { formatDate } from '../../../support/duration.ts';
import { suggest } from '../../../support/wording.ts';
import { changeFlags, changeOptions } from '../../options/change.ts';
import { defineCommand } from '../../command.ts';
import { showApplied, showRows } from '../../views/apply.ts';

export default defineCommand({
  operands: 'CERTIFICATE...',
  details:
    'CERTIFICATE is a file, a kubeconfig, or a serial in the issuance record. Every certificate on its key is revoked, and that key is never certified again. etcd honours the list. The API server reads none, so this does not lock a user out. It cannot be undone.',
  flags: changeFlags,
  examples: [
    [
      'pki ca revoke cluster/nodes/cp-1/pki/etcd/healthcheck-client.crt',
      'Shut a leaked client out of etcd',
    ],
  ],
  async run(flags, certificates, terminal) {
    const result = await revoke({ ...changeOptions(flags, terminal), certificates });
    if (flags.json) terminal.json(result);
    else {
      showApplied(result, terminal);
      terminal.line();
      terminal.line(result.dryRun ? 'Would revoke:' : 'Revoked:');
      const rows = result.revoked.map(({ subject, serial }) => [subject, `serial ${serial}`]);
      showRows(rows, terminal, false, { indent: '  ', listsAll: '--json' });
    }
    const unstopped = result.revoked
      .filter(({ issuers }) => issuers.join() !== 'etcd')
      .sort((a, b) => a.notAfter.localeCompare(b.notAfter));
    const lastExpiries = new Map(unstopped.map(({ subject, notAfter }) => [subject, notAfter]));
    for (const [subject, notAfter] of lastExpiries) {
      terminal.warn(
        `the API server reads no revocation list: "${subject}" works until ${formatDate(notAfter)}. Delete its bindings, if it has any; nodes and system:masters need none. To shut it out, rotate the CA through all its stages: ${suggest('rotate ca start')}`,
      );
    }
  },
});
