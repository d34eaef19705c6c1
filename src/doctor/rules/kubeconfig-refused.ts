import type { InventoryFile } from '../../inventory/model.ts';
import { groupBy } from '../../support/collections.ts';
import { shellLine } from '../../support/command-line.ts';
import { type ExaminedKubeContext, listKubeContexts } from '../clusters.ts';
import { commandWithRestart, kubectlConfig } from '../fixes.ts';
import type { Fix, Rule } from '../rule.ts';

type KubeconfigProblem = [message: string, fix: Fix];

export const kubeconfigRefused: Rule = {
  id: 'kubeconfig-refused',
  reason: 'kubectl and every component check a kubeconfig before they connect, and stop at a flaw.',
  *check(context) {
    for (const file of context.files.filter(({ kubeconfig }) => kubeconfig)) {
      const problems = [
        ...fileProblems(file).map((problem) => ({ flaw: problem, isCurrent: true })),
        ...listKubeContexts(file).flatMap((kubeContext) =>
          contextProblems(kubeContext).map((problem) => ({
            flaw: problem,
            isCurrent: kubeContext.isCurrent,
          })),
        ),
      ];
      // The last of equal findings is kept, so the current context, which is more severe, goes
      // last.
      for (const { flaw: problem, isCurrent } of problems.sort(
        (a, b) => +a.isCurrent - +b.isCurrent,
      )) {
        const [message, fix] = problem;
        const kind = message.replace(/"[^"]*"/g, '');
        yield { severity: isCurrent ? 'error' : 'warning', at: file, kind, message, fix };
      }
    }
  },
};

const kubectlFix = (file: InventoryFile, ...words: string[]): Fix =>
  commandWithRestart(file, shellLine(kubectlConfig(file, ...words)));

function fileProblems(file: InventoryFile): KubeconfigProblem[] {
  const { data } = file.kubeconfig!;
  const problems = (['clusters', 'users', 'contexts'] as const).flatMap((list) =>
    [...groupBy<{ name: string }, string>(data[list], ({ name }) => name)]
      .filter(([, entries]) => entries.length > 1)
      .map(([name]): KubeconfigProblem => [
        `has two ${list} named "${name}"`,
        'rename or delete one of the two',
      ]),
  );
  const [current, first] = [data['current-context'], data.contexts[0]?.name];
  const isRead = file.uses.some(({ domain }) => domain);
  // Without a current context, a user can still pass --context, so that matters only if a component
  // reads the file.
  if (
    first !== undefined &&
    (current || isRead) &&
    !listKubeContexts(file).some((each) => each.isCurrent)
  ) {
    const message = current
      ? `its current context "${current}" does not exist`
      : 'has no current context';
    problems.push([message, kubectlFix(file, 'use-context', first)]);
  }
  return problems;
}

function contextProblems({
  file,
  name,
  cluster,
  clusterName,
  user,
  userName,
}: ExaminedKubeContext): KubeconfigProblem[] {
  const problems: KubeconfigProblem[] = [];
  const { clusters, users } = file.kubeconfig!.data;
  const absent = (kind: string, wanted: string, known: { name: string }[]): void => {
    if (!known[0]) return;
    const fix = kubectlFix(file, 'set-context', name, `--${kind}=${known[0].name}`);
    const message = `context "${name}" names the ${kind} "${wanted}", which does not exist`;
    problems.push([message, known.length === 1 ? fix : `correct the context's ${kind}`]);
  };
  if (!cluster) absent('cluster', clusterName, clusters);
  if (!user && userName) absent('user', userName, users);

  const conflict = (kind: 'cluster' | 'user', kept: string, dropped: string): void => {
    const [entry, entryName] = kind === 'user' ? [user, userName] : [cluster, clusterName];
    if (!entry?.[kept] || !entry[dropped]) return;
    const fix = kubectlFix(file, 'unset', `${kind}s.${entryName}.${dropped}`);
    problems.push([`${kind} "${entryName}" has both ${kept} and ${dropped}`, fix]);
  };
  conflict('cluster', 'certificate-authority-data', 'certificate-authority');
  conflict('cluster', 'certificate-authority-data', 'insecure-skip-tls-verify');
  conflict('cluster', 'certificate-authority', 'insecure-skip-tls-verify');
  conflict('user', 'client-certificate-data', 'client-certificate');
  conflict('user', 'client-key-data', 'client-key');
  conflict('user', 'token', 'username');
  conflict('user', 'token', 'password');
  conflict('user', 'exec', 'auth-provider');

  const lacks = (kind: string, entryName: string, field: string, example: string): void => {
    problems.push([`${kind} "${entryName}" has no ${field}`, `add "${field}: ${example}" there`]);
  };
  if (cluster && !cluster.server) lacks('cluster', clusterName, 'server', 'https://HOST:6443');
  const hasExtra = Object.keys(user?.['as-user-extra'] ?? {}).length > 0;
  if (!user?.as && (user?.['as-groups']?.length || user?.['as-uid'] || hasExtra))
    lacks('user', userName, 'as', 'USER');
  const exec = user?.exec;
  if (exec && !exec.command) lacks('the exec of user', userName, 'command', 'PROGRAM');
  if (exec && !exec.apiVersion)
    lacks('the exec of user', userName, 'apiVersion', 'client.authentication.k8s.io/v1beta1');
  if (exec?.apiVersion?.endsWith('/v1') && !exec.interactiveMode)
    lacks('the exec of user', userName, 'interactiveMode', 'IfAvailable');
  if (exec?.apiVersion?.endsWith('/v1alpha1')) {
    const message = `the exec of user "${userName}" speaks v1alpha1, which kubectl dropped in 1.24`;
    problems.push([message, 'set its apiVersion to client.authentication.k8s.io/v1beta1']);
  }
  return problems;
}
