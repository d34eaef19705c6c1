import type { Command } from './command.ts';

/** Every command, in the order of help. A name that starts other names is a group of commands. */
export const CATALOG: Record<string, string> = {
  init: 'Start a cluster folder: cluster.yaml, the CAs, every credential',
  apply: 'Make the folder match cluster.yaml',
  issue: 'Issue one certificate from a profile',
  flags: "Print a component's security flags",
  inspect: 'Say what a file, a folder or an endpoint holds',
  status: 'Show when each certificate expires',
  doctor: 'Find what is broken or unsafe, with the fix',
  renew: 'Renew certificates in place',
  rotate: 'Replace CAs or the service-account key, in stages',
  'rotate ca': 'Replace CAs, in stages',
  'rotate sa': 'Replace the service-account key, in stages',
  history: 'List the changes made to a folder',
  undo: 'Take back the last change',
  user: "Manage people's certificates, kubeconfigs and roles",
  'user add': 'Give a person a certificate, a kubeconfig and a role',
  'user list': 'Show who holds what, until when',
  'user remove': 'Remove a person, and say what access remains',
  kubeconfig: 'Write and edit kubeconfigs',
  'kubeconfig create': 'Add a cluster, a user and their context',
  'kubeconfig merge': 'Merge kubeconfigs without losing a credential',
  'kubeconfig list': 'List contexts with user, groups and expiry',
  'kubeconfig use': 'Choose the current context',
  'kubeconfig set': "Set a context's namespace or server",
  'kubeconfig rename': 'Rename a context, a cluster or a user',
  'kubeconfig remove': 'Remove a context, with the entries left unused',
  'kubeconfig flatten': 'Embed the files that a kubeconfig refers to',
  'kubeconfig extract': "Write a context's credentials as PEM files",
  token: 'Manage static, bootstrap and service-account tokens',
  'token static': 'Manage the rows of token.csv',
  'token static add': 'Add a token',
  'token static list': 'List the users that have a token',
  'token static remove': "Remove a user's token",
  'token static rotate': "Replace a user's token",
  'token static import': 'Turn a static password file into tokens',
  'token bootstrap': 'Manage expiring tokens with which nodes join',
  'token bootstrap create': 'Create a token, its Secret and its join command',
  'token bootstrap list': 'List the tokens created here',
  'token sa': 'Sign and verify service-account tokens offline',
  'token sa create': 'Sign a token for a service account',
  'token sa verify': "Check a token's signature, times and claims",
  credential: 'Hand kubectl a short-lived certificate (exec plugin)',
  whoami: 'Say who the API server takes a credential for',
  'can-i': 'Say whether a credential may do something',
  'who-can': 'List who may do something',
  ca: 'Work under an outside CA; encrypt keys; revoke',
  'ca request': 'Write requests for an outside CA to sign',
  'ca import': 'Check and install what an outside CA signed',
  'ca encrypt': 'Encrypt the keys in ca/',
  'ca decrypt': 'Decrypt the keys in ca/',
  'ca revoke': 'Revoke a certificate, and write the CRL for etcd',
  export: 'Write credentials in the form that another program wants',
  'export node': "A node's files as a tarball",
  'export cfssl': 'Files under the names that cfssl guides use',
  'export pkcs12': 'A certificate and key for a browser or Java',
  'export secret': 'A kubernetes.io/tls Secret',
  'export jwks': 'The service-account JWKS and discovery document',
  'export systemd': "Units for a node's components, or a renewal timer",
  cfssl: "Run cfssl's command line",
  cfssljson: "Split cfssl's JSON output into files",
  completion: 'Print the shell completion script',
};

/** The names directly under `group`; under `''`, the top-level ones. */
export function commandsIn(group: string): string[] {
  return Object.keys(CATALOG).filter((name) => name.split(' ').slice(0, -1).join(' ') === group);
}

/** Loads one command's code alone, which keeps start-up short. */
export async function loadCommand(name: string): Promise<Command> {
  const file = name.replaceAll(' ', '-');
  return ((await import(`./commands/${file}.ts`)) as { default: Command }).default;
}
