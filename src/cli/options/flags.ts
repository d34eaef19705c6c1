import type { Flag } from '../command.ts';

// Flags that several commands share.

export const dir = {
  value: 'DIR',
  describe: 'The cluster folder (default: $PKI_DIR, . if it holds cluster.yaml, else ./cluster)',
} as const satisfies Flag;

export const alsoWrite = {
  value: 'DIR',
  repeatable: true,
  describe: 'Let links and paths in files lead the change into this folder',
} as const satisfies Flag;

export const dryRun = { describe: 'Show what would change; write nothing' } as const satisfies Flag;

export const json = { describe: 'Print the result as JSON' } as const satisfies Flag;

export const verbose = { alias: 'v', describe: 'Show every detail' } as const satisfies Flag;

export const overwrite = { describe: 'Replace files that exist' } as const satisfies Flag;

export const rootfs = {
  value: 'DIR',
  describe: 'Resolve absolute paths inside this mounted node',
} as const satisfies Flag;

export const stateDir = {
  value: 'DIR',
  describe: 'Where the lock and history live (default: .pki beside the CA key)',
} as const satisfies Flag;

export const installDir = {
  value: 'DIR',
  describe: "Where the node's bundle is installed (default: /etc/kubernetes)",
} as const satisfies Flag;

export const passphraseFile = {
  value: 'FILE',
  describe: 'Holds the passphrase of encrypted keys (default: $PKI_PASSPHRASE, else a prompt)',
} as const satisfies Flag;
