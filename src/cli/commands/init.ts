import type { NodeRole } from '../../kubernetes/components.ts';
import { init, type NodeOptions } from '../../operations/init.ts';
import { pathArgument } from '../../support/command-line.ts';
import { PkiError } from '../../support/errors.ts';
import { changeFlags, changeOptions } from '../options/change.ts';
import { defineCommand } from '../command.ts';
import { rootfs } from '../options/flags.ts';
import { showConfigOnly, showInitialized } from '../views/init.ts';

const NODE_SYNTAX = 'NAME=ADDR';

export default defineCommand({
  details:
    'With no flags and no cluster.yaml, the cluster is one node, cp-1, on 127.0.0.1. Separate several addresses of a node with commas. A folder that holds credentials is refused.',
  flags: {
    name: { value: 'NAME', describe: "The cluster's name in kubeconfigs" },
    endpoint: { value: 'URL', describe: 'Where clients reach the API server' },
    'control-plane': {
      value: NODE_SYNTAX,
      repeatable: true,
      describe: 'A control plane; runs etcd too, unless --etcd is given',
    },
    etcd: { value: NODE_SYNTAX, repeatable: true, describe: 'An etcd member on a node of its own' },
    worker: { value: NODE_SYNTAX, repeatable: true, describe: 'A worker' },
    from: {
      value: 'PATH',
      repeatable: true,
      describe: "Adopt a cluster's files, or a kubeadm configuration",
    },
    rootfs,
    'token-key': {
      value: 'FILE',
      describe: 'With --from: the key that signs service-account tokens',
    },
    'config-only': { describe: 'Stop after cluster.yaml, to edit it and run init again' },
    ...changeFlags,
  },
  examples: [
    ['pki init', 'One node on this machine'],
    ['pki init --name prod --control-plane cp-1=10.0.1.10 --worker w-1=10.0.1.20', 'Two nodes'],
    ['pki init --from /etc/kubernetes', "Adopt a kubeadm cluster's CAs and identities"],
  ],
  async run(flags, _, terminal) {
    const stackedEtcdRole: NodeRole[] = flags.etcd.length > 0 ? [] : ['etcd'];
    const nodes = [
      ...flags['control-plane'].map((text) =>
        parseNode('control-plane', text, ['control-plane', ...stackedEtcdRole]),
      ),
      ...flags.etcd.map((text) => parseNode('etcd', text, ['etcd'])),
      ...flags.worker.map((text) => parseNode('worker', text)),
    ];
    const result = await init({
      ...changeOptions(flags, terminal),
      name: flags.name,
      endpoint: flags.endpoint,
      nodes: nodes.length > 0 ? nodes : undefined,
      from: flags.from,
      rootfs: flags.rootfs,
      tokenKey: flags['token-key'],
      configOnly: flags['config-only'],
    });
    if (flags.json) return terminal.json(result);
    if (!flags['config-only'] || result.dryRun) return showInitialized(result, terminal);
    // The second run needs these flags too, or it would make new CAs.
    const flagsToRepeat = (['from', 'rootfs', 'token-key'] as const).flatMap((flag) =>
      [flags[flag] ?? []].flat().flatMap((value) => [`--${flag}`, pathArgument(value)]),
    );
    showConfigOnly(result, flagsToRepeat, terminal);
  },
});

function parseNode(flag: string, text: string, roles?: NodeRole[]): NodeOptions {
  const [, name, addresses] = /^([^=]+)=(.+)$/.exec(text) ?? [];
  if (name && addresses) return { name, addresses: addresses.split(','), roles };
  throw new PkiError('USAGE', `--${flag}: "${text}" is not ${NODE_SYNTAX}`, {
    hint: `for example: --${flag} node-1=10.0.1.10`,
  });
}
