import { createBootstrapToken } from '../../../../operations/token/bootstrap-create.ts';
import { defineCommand } from '../../../command.ts';
import { alsoWrite, dir, dryRun, json } from '../../../options/flags.ts';
import { showBootstrapToken, showReport } from '../../../views/tokens.ts';

export default defineCommand({
  details:
    "Writes the token's Secret, a bootstrap kubeconfig and the signed cluster-info, and prints " +
    'the token, the CA hash and the kubeadm join line. It needs no CA key, and no restart.',
  flags: {
    expiry: {
      value: 'DURATION',
      alias: 'ttl',
      describe: 'How long it lasts; 0 is for ever (default: 24h)',
    },
    group: {
      value: 'GROUP',
      repeatable: true,
      describe: "A group under system:bootstrappers: (default: kubeadm's)",
    },
    description: { value: 'TEXT', describe: 'What it is for' },
    server: {
      value: 'URL',
      describe: "Where nodes reach the API server (default: cluster.yaml's)",
    },
    'ca-cert': { value: 'FILE', describe: 'The CA of a cluster that has no cluster folder' },
    out: { value: 'DIR', describe: 'Where to write (default: tokens/ in the cluster folder)' },
    dir,
    'also-write': alsoWrite,
    'dry-run': dryRun,
    json,
  },
  examples: [
    ['pki token bootstrap create --description "rack 7"', 'Let nodes join for a day'],
    [
      'pki token bootstrap create --ca-cert /etc/kubernetes/pki/ca.crt --server https://10.0.1.10:6443 --out join',
      'The same for a kubeadm cluster',
    ],
  ],
  async run(flags, _operands, terminal) {
    const report = await createBootstrapToken({
      ...flags,
      groups: flags.group,
      caCert: flags['ca-cert'],
      alsoWrite: flags['also-write'],
      dryRun: flags['dry-run'],
    });
    showReport(report, flags, terminal, () => showBootstrapToken(report, terminal));
  },
});
