import { issue } from '../../operations/issue.ts';
import { ISSUERS } from '../../profiles/schema.ts';
import { formatDate } from '../../support/duration.ts';
import { KEY_ALGORITHMS } from '../../x509/keys.ts';
import { changeFlags, changeOptions } from '../options/change.ts';
import { defineCommand } from '../command.ts';
import { overwrite } from '../options/flags.ts';

export default defineCommand({
  operands: 'PROFILE',
  details:
    'PROFILE is a name such as user or server, or a JSON file: a profile or any cfssl CSR file.',
  flags: {
    out: { value: 'PREFIX', required: true, describe: 'Write PREFIX.crt and PREFIX.key' },
    cn: { value: 'NAME', describe: 'The common name: the Kubernetes user' },
    group: { value: 'NAME', repeatable: true, describe: "A group, in place of the profile's" },
    san: { value: 'HOST', repeatable: true, describe: 'A further host name or address' },
    node: { value: 'NAME', describe: 'The node, for a profile that names one' },
    expiry: { value: 'DURATION', describe: "The lifetime, such as 90d (default: the cluster's)" },
    'key-algorithm': { value: 'NAME', choices: KEY_ALGORITHMS, describe: 'Of the new key' },
    csr: { value: 'FILE', describe: "Certify this request's key; nothing else is taken from it" },
    issuer: { value: 'CA', choices: ISSUERS, describe: "The cluster's CA that signs" },
    'ca-cert': { value: 'FILE', describe: 'Sign with this CA instead' },
    'ca-key': { value: 'FILE', describe: 'The key of --ca-cert' },
    overwrite,
    ...changeFlags,
  },
  examples: [
    ['pki issue user --cn dodo --group dev --expiry 30d --out dodo', 'A client certificate'],
    ['pki issue server --cn web --san web.example.com --out web', 'A serving certificate'],
  ],
  async run(flags, [profile], terminal) {
    const { out, cn, node, expiry, csr, issuer } = flags;
    const result = await issue({
      ...changeOptions(flags, terminal),
      profile: profile!,
      out,
      cn,
      groups: flags.group,
      sans: flags.san.flatMap((hosts) => hosts.split(',')),
      node,
      expiry,
      keyAlgorithm: flags['key-algorithm'],
      csr,
      issuer,
      caCert: flags['ca-cert'],
      caKey: flags['ca-key'],
      overwrite: flags.overwrite,
    });
    if (result.cutShort) terminal.warn('the certificate ends early, with its CA');
    if (result.isCA) terminal.warn('this is a CA: its key can sign any identity');
    if (result.groups.includes('system:masters')) {
      terminal.warn('system:masters may do anything, and only a new CA takes that back');
    }
    if (flags.json) return terminal.json(result);
    terminal.line(`${flags['dry-run'] ? 'Would write' : 'Wrote'} ${result.files.join(' and ')}`);
    const rows = [
      ['user', result.user ?? ''],
      ['groups', result.groups.join(', ')],
      ['names', result.sans.join(', ')],
      ['issuer', result.issuer],
      ['expires', formatDate(result.notAfter)],
    ];
    terminal.table(
      rows.filter(([, value]) => value),
      '  ',
    );
  },
});
