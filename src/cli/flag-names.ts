/** The flags that differ from their options in more than spelling. */
const IRREGULAR_FLAG_NAMES: Record<string, string> = {
  asGroups: 'as-group',
  clusterRoles: 'clusterrole',
  etcdServers: 'etcd-server',
  groups: 'group',
  namespaces: 'namespace',
  nodes: 'control-plane',
  passphrase: 'passphrase-file',
  password: 'password-file',
  resourceNames: 'resource-name',
  resources: 'resource',
  retireKeys: 'retire-key',
  roles: 'role',
  sans: 'san',
  servers: 'server',
  verbs: 'verb',
};

/** The flag that sets one of the library's options. */
export function flagFor(option: string): string {
  return `--${IRREGULAR_FLAG_NAMES[option] ?? option.replace(/[A-Z]+/g, '-$&').toLowerCase()}`;
}
