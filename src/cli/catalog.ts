import type { Command } from './command.ts';

/** Only the command that runs is loaded, which keeps start-up short. A group has nothing to load. */
type Entry = [summary: string, load?: () => Promise<{ default: unknown }>];

// prettier-ignore
const ENTRIES: Record<string, Entry> = {
  init: ['Start a cluster folder: cluster.yaml, the CAs, every credential', () => import('./commands/init.ts')],
  apply: ['Make the folder match cluster.yaml', () => import('./commands/apply.ts')],
  issue: ['Issue one certificate from a profile', () => import('./commands/issue.ts')],
  flags: ["Print a component's security flags", () => import('./commands/flags.ts')],
  inspect: ['Say what a file, a folder or an endpoint holds', () => import('./commands/inspect.ts')],
  status: ['Show when each certificate expires', () => import('./commands/status.ts')],
  doctor: ['Find what is broken or unsafe, with the fix', () => import('./commands/doctor.ts')],
  renew: ['Renew certificates in place', () => import('./commands/renew.ts')],
  rotate: ['Replace CAs or the service-account key, in stages'],
  'rotate ca': ['Replace CAs, in stages', () => import('./commands/rotate/ca.ts')],
  'rotate sa': ['Replace the service-account key, in stages', () => import('./commands/rotate/sa.ts')],
  history: ['List the changes made to a folder', () => import('./commands/history.ts')],
  undo: ['Take back the last change', () => import('./commands/undo.ts')],
  user: ["Manage people's certificates, kubeconfigs and roles"],
  'user add': ['Give a person a certificate, a kubeconfig and a role', () => import('./commands/user/add.ts')],
  'user list': ['Show who holds what, until when', () => import('./commands/user/list.ts')],
  'user remove': ['Remove a person, and say what access remains', () => import('./commands/user/remove.ts')],
  kubeconfig: ['Write and edit kubeconfigs'],
  'kubeconfig create': ['Add a cluster, a user and their context', () => import('./commands/kubeconfig/create.ts')],
  'kubeconfig merge': ['Merge kubeconfigs without losing a credential', () => import('./commands/kubeconfig/merge.ts')],
  'kubeconfig list': ['List contexts with user, groups and expiry', () => import('./commands/kubeconfig/list.ts')],
  'kubeconfig use': ['Choose the current context', () => import('./commands/kubeconfig/use.ts')],
  'kubeconfig set': ["Set a context's namespace or server", () => import('./commands/kubeconfig/set.ts')],
  'kubeconfig rename': ['Rename a context, a cluster or a user', () => import('./commands/kubeconfig/rename.ts')],
  'kubeconfig remove': ['Remove a context, with the entries left unused', () => import('./commands/kubeconfig/remove.ts')],
  'kubeconfig flatten': ['Embed the files that a kubeconfig refers to', () => import('./commands/kubeconfig/flatten.ts')],
  'kubeconfig extract': ["Write a context's credentials as PEM files", () => import('./commands/kubeconfig/extract.ts')],
  token: ['Manage static, bootstrap and service-account tokens'],
  'token static': ['Manage the rows of token.csv'],
  'token static add': ['Add a token', () => import('./commands/token/static/add.ts')],
  'token static list': ['List the users that have a token', () => import('./commands/token/static/list.ts')],
  'token static remove': ["Remove a user's token", () => import('./commands/token/static/remove.ts')],
  'token static rotate': ["Replace a user's token", () => import('./commands/token/static/rotate.ts')],
  'token static import': ['Turn a static password file into tokens', () => import('./commands/token/static/import.ts')],
  'token bootstrap': ['Manage expiring tokens with which nodes join'],
  'token bootstrap create': ['Create a token, its Secret and its join command', () => import('./commands/token/bootstrap/create.ts')],
  'token bootstrap list': ['List the tokens created here', () => import('./commands/token/bootstrap/list.ts')],
  'token sa': ['Sign and verify service-account tokens offline'],
  'token sa create': ['Sign a token for a service account', () => import('./commands/token/sa/create.ts')],
  'token sa verify': ["Check a token's signature, times and claims", () => import('./commands/token/sa/verify.ts')],
  credential: ['Hand kubectl a short-lived certificate (exec plugin)', () => import('./commands/credential.ts')],
  whoami: ['Say who the API server takes a credential for', () => import('./commands/whoami.ts')],
  'can-i': ['Say whether a credential may do something', () => import('./commands/can-i.ts')],
  'who-can': ['List who may do something', () => import('./commands/who-can.ts')],
  ca: ['Work under an outside CA; encrypt keys; revoke'],
  'ca request': ['Write requests for an outside CA to sign', () => import('./commands/ca/request.ts')],
  'ca import': ['Check and install what an outside CA signed', () => import('./commands/ca/import.ts')],
  'ca encrypt': ['Encrypt the keys in ca/', () => import('./commands/ca/encrypt.ts')],
  'ca decrypt': ['Decrypt the keys in ca/', () => import('./commands/ca/decrypt.ts')],
  'ca revoke': ['Revoke a key, and write the CRL for etcd', () => import('./commands/ca/revoke.ts')],
  export: ['Write credentials in the form that another program wants'],
  'export node': ["A node's files as a tarball", () => import('./commands/export/node.ts')],
  'export cfssl': ['Files under the names that cfssl guides use', () => import('./commands/export/cfssl.ts')],
  'export pkcs12': ['A certificate and key for a browser or Java', () => import('./commands/export/pkcs12.ts')],
  'export secret': ['A kubernetes.io/tls Secret', () => import('./commands/export/secret.ts')],
  'export jwks': ['The service-account JWKS and discovery document', () => import('./commands/export/jwks.ts')],
  'export systemd': ["Units for a node's components, or a renewal timer", () => import('./commands/export/systemd.ts')],
  cfssl: ["Run cfssl's command line", () => import('./commands/cfssl.ts')],
  cfssljson: ["Split cfssl's JSON output into files", () => import('./commands/cfssljson.ts')],
  completion: ['Print the shell completion script', () => import('./commands/completion.ts')],
};

/** The summary of every command and group of commands, in the order of help. */
export const CATALOG: Record<string, string> = Object.fromEntries(
  Object.entries(ENTRIES).map(([name, [summary]]) => [name, summary]),
);

/** Lists the commands directly under `group`. The group `''` is the top level. */
export function commandsIn(group: string): string[] {
  return Object.keys(CATALOG).filter((name) => name.split(' ').slice(0, -1).join(' ') === group);
}

export async function loadCommand(name: string): Promise<Command> {
  const [, load] = ENTRIES[name]!;
  return (await load!()).default as Command;
}
