import { revoke } from '../../../operations/ca/revoke.ts';
import { formatDate } from '../../../support/duration.ts';
import { suggest } from '../../../support/wording.ts';
import { changeFlags, changeOptions } from '../../options/change.ts';
import { defineCommand } from '../../command.ts';
import { showApplied } from '../../views/apply.ts';

export default defineCommand({
  operands: 'CERTIFICATE...',
  details:
    'CERTIFICATE is a file, a kubeconfig, or a serial in the issuance record. etcd honours the list. The API server reads none, so this does not lock a user out. It cannot be undone.',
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
    else showApplied(result, terminal);
    for (const { subject, notAfter, issuers } of result.revoked) {
      const isOnlyForEtcd = issuers.join() === 'etcd';
      if (isOnlyForEtcd) continue;
      terminal.warn(
        `the API server reads no revocation list: "${subject}" works there until ${formatDate(notAfter)}, unless you delete its bindings or run ${suggest('rotate ca start')}`,
      );
    }
  },
});
