import type { NewContext } from '../../../kubeconfig/new-entries.ts';
import { createKubeconfig } from '../../../operations/kubeconfig/edit.ts';
import { PkiError } from '../../../support/errors.ts';
import { defineCommand, type FlagValues } from '../../command.ts';
import { kubeconfigEditFlags, kubeconfigEditOptions } from '../../options/kubeconfig.ts';
import { showKubeconfigEdit } from '../../views/kubeconfig.ts';

const execFlags = {
  exec: { value: 'COMMAND', describe: 'A credential plugin for kubectl to run' },
  'exec-arg': {
    value: 'ARG',
    repeatable: true,
    describe: 'Its arguments; write --exec-arg=--flag',
  },
  'exec-env': { value: 'NAME=VALUE', repeatable: true, describe: 'Its environment' },
  'exec-api-version': {
    value: 'VERSION',
    choices: ['v1', 'v1beta1'],
    describe: 'Its protocol (default: v1)',
  },
} as const;

export default defineCommand({
  operands: '[NAME]',
  details:
    'NAME is the context (default: USER@CLUSTER). The credential is a certificate, a token or an ' +
    'exec plugin. --cluster without --server, or --user without a credential, names an entry that ' +
    'the file has already.',
  flags: {
    server: { value: 'URL', describe: "The API server's address" },
    'ca-cert': { value: 'FILE', describe: "The CA to trust (default: the system's)" },
    'tls-server-name': {
      value: 'NAME',
      describe: "The name to expect in the server's certificate",
    },
    cert: { value: 'FILE', describe: 'A client certificate' },
    key: { value: 'FILE', describe: 'Its key (default: in the same file)' },
    'token-file': { value: 'FILE', describe: 'Holds a bearer token; - is standard input' },
    ...execFlags,
    cluster: { value: 'NAME', describe: "The cluster entry (default: the server's host)" },
    user: { value: 'NAME', describe: 'The user entry (default: as the context)' },
    namespace: { value: 'NAME', alias: 'n', describe: 'The default namespace' },
    'by-path': { describe: 'Refer to the files instead of embedding them' },
    use: { describe: 'Make it current, even if another context is' },
    overwrite: { describe: 'Replace different entries of the same names' },
    ...kubeconfigEditFlags,
  },
  examples: [
    ['pki issue user --cn dodo --out dodo', 'Make dodo.crt and dodo.key'],
    [
      'pki kubeconfig create --server https://10.0.1.10:6443 --ca-cert cluster/ca/ca.crt --cert dodo.crt --key dodo.key --kubeconfig dodo.conf',
      'Write a kubeconfig for a certificate',
    ],
    [
      'kubectl create token default | pki kubeconfig create ci --cluster prod --token-file -',
      'Add a token for a known cluster',
    ],
  ],
  async run(flags, [name], terminal) {
    const { server, cert, key, cluster, user, namespace, use, overwrite } = flags;
    const report = await createKubeconfig({
      ...kubeconfigEditOptions(flags),
      name,
      server,
      cert,
      key,
      cluster,
      user,
      namespace,
      use,
      overwrite,
      caCert: flags['ca-cert'],
      tlsServerName: flags['tls-server-name'],
      tokenFile: flags['token-file'],
      exec: parseExecPlugin(flags),
      byPath: flags['by-path'],
    });
    showKubeconfigEdit(report, flags, terminal);
  },
});

function parseExecPlugin(flags: FlagValues<typeof execFlags>): NewContext['exec'] {
  const {
    exec: command,
    'exec-arg': args,
    'exec-env': pairs,
    'exec-api-version': apiVersion,
  } = flags;
  if (command === undefined) {
    if (args.length + pairs.length === 0 && !apiVersion) return undefined;
    throw new PkiError('USAGE', '--exec-arg, --exec-env and --exec-api-version need --exec');
  }
  const env = pairs.map((pair) => {
    const match = /^([^=]+)=(.*)$/s.exec(pair);
    if (!match) throw new PkiError('USAGE', '--exec-env needs NAME=VALUE');
    return [match[1]!, match[2]!] as const;
  });
  return { command, args, env: Object.fromEntries(env), apiVersion };
}
