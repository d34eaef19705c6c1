import type { RotationStep } from '../../../lifecycle/rotate/state.ts';
import { rotateCA } from '../../../operations/rotate.ts';
import { AUTHORITY_NAMES } from '../../../kubernetes/trust-domains.ts';
import { defineCommand } from '../../command.ts';
import {
  reportSavedRollout,
  reportStage,
  rotateFlags,
  rotateOptions,
} from '../../options/rotate.ts';
import { warnAboutStaleKubeconfigs } from '../../options/tree.ts';

export default defineCommand({
  operands: 'start|switch|finish|abort|show [PATH...]',
  details:
    'start trusts old and new; switch signs with the new and reissues every certificate, on new ' +
    'keys; finish drops the old. abort goes back, after switch in two runs. Each stage prints its ' +
    'roll-out: complete that before the next; show prints it again. Exits 1 if a stage would cut something off.',
  flags: {
    issuer: {
      value: 'CA',
      choices: AUTHORITY_NAMES,
      describe: 'Replace this CA alone (default: all)',
    },
    'ca-expiry': {
      value: 'DURATION',
      describe: "The new CAs' lifetime (default: cluster.yaml's, or the old CA's)",
    },
    rejoined: {
      value: 'NODE',
      repeatable: true,
      describe: 'A node with join: token whose kubelet has joined again since switch, or "all"',
    },
    'etcd-server': {
      value: 'URL',
      repeatable: true,
      describe: 'An etcd member for --live to check (default: those that the files name)',
    },
    ...rotateFlags,
  },
  examples: [
    ['pki rotate ca start', 'Make new CAs, and trust them beside the old'],
    ['pki rotate ca switch', 'Once that is rolled out, sign with them'],
    ['pki rotate ca finish', 'Once that is rolled out, drop the old'],
    ['pki rotate ca start /etc/kubernetes --issuer etcd', "Begin with a kubeadm node's etcd CA"],
  ],
  async run(flags, [step, ...paths], terminal) {
    if (step === 'show') return reportSavedRollout('ca', flags, paths, terminal);
    const options = rotateOptions(flags, paths, terminal);
    const result = await rotateCA(step as RotationStep, {
      ...options,
      issuer: flags.issuer,
      caExpiry: flags['ca-expiry'],
      rejoined: flags.rejoined,
      etcdServers: flags['etcd-server'],
    });
    const code = reportStage(result, flags, terminal);
    await warnAboutStaleKubeconfigs(result.reissued, options, terminal);
    return code;
  },
});
