import { requestCertificates } from '../../../operations/ca/request.ts';
import { ISSUERS } from '../../../profiles/schema.ts';
import { changeFlags, changeOptions } from '../../options/change.ts';
import { defineCommand } from '../../command.ts';
import { showApplied } from '../../views/apply.ts';

export default defineCommand({
  details:
    'For a new cluster, run pki init --config-only first. With externalCA: true, asks for every leaf again instead, to renew them.',
  flags: {
    issuer: { value: 'CA', choices: ISSUERS, repeatable: true, describe: 'Only this CA' },
    extend: { describe: "Ask for a later end on the CAs' present keys" },
    ...changeFlags,
  },
  examples: [['pki ca request', 'Write requests/ca.csr and the other two']],
  async run(flags, _, terminal) {
    const result = await requestCertificates({
      ...changeOptions(flags, terminal),
      issuers: flags.issuer,
      extend: flags.extend,
    });
    if (flags.json) terminal.json(result);
    else showApplied(result, terminal);
  },
});
