import { posix } from 'node:path';
import { type ComponentName, COMPONENTS } from '../kubernetes/components.ts';
import { reloadsFile, usualPath } from '../kubernetes/file-flags.ts';
import { KUBELET_CERT_DIR, KUBELET_CLIENT_LINK } from '../kubernetes/paths.ts';
import { applicableActions } from './actions.ts';
import type { ComponentFacts, NodeFacts } from './facts.ts';
import type { RolloutAction, Runner } from './model.ts';

const READY_TIMEOUT_SECONDS = 180;
/** An API server that is told to stop waits for its open watches, which never end. */
const API_SERVER_GRACE_SECONDS = 2;
const KUBELET_CREDENTIALS = [
  usualPath('kubelet', 'kubeconfig'),
  `${KUBELET_CERT_DIR}/${KUBELET_CLIENT_LINK}`,
];

/** The actions for a group of nodes that differ only in their names and folders. */
export function nodeActions(group: NodeFacts[], isRotation: boolean): RolloutAction[] {
  const { isNew, rejoins } = group[0]!;
  const components = COMPONENTS.flatMap(
    (name) => group[0]!.components.find((component) => component.name === name) ?? [],
  );
  const install = installAction(group);
  if (isNew)
    return applicableActions(install, {
      action: 'set-up',
      components: components.map(({ name }) => name),
    });

  const mustRestart = (component: ComponentFacts): boolean =>
    hasNewSettings(component) ||
    component.changedFileFlags.some((flag) => isRotation || !reloadsFile(component.name, flag));
  const restarting = new Set(components.filter(mustRestart).map(({ name }) => name));
  const server = components.find(({ name }) => name === 'kube-apiserver');
  // An API server cannot serve while the etcd member on its node restarts.
  const isDrained = isRotation && (restarting.has('etcd') || restarting.has('kube-apiserver'));
  const drained = isDrained && server?.runner ? { ...server, runner: server.runner } : undefined;
  const withNewFlags = components.filter(({ hasNewFlags }) => hasNewFlags).map(({ name }) => name);

  const actionsFor = (component: ComponentFacts): RolloutAction[] => {
    const { name, runner, changedFileFlags } = component;
    if (name === drained?.name) {
      const start = { action: 'start', component: name, runner: drained.runner } as const;
      return applicableActions(start, awaitReadyAction(component), { action: 'undrain' });
    }
    if (!restarting.has(name))
      return applicableActions(
        changedFileFlags.length > 0 && { action: 'reload', component: name },
      );
    return applicableActions(
      name === 'etcd' &&
        isRotation && {
          action: 'move-leader',
          onlyIf: 'leader',
          holdRequests: true,
          settleSeconds: 0.5,
        },
      name === 'kubelet' && rejoins && { action: 'rejoin', deletions: KUBELET_CREDENTIALS },
      restartAction(name, runner),
      awaitReadyAction(component),
    );
  };
  return applicableActions(
    drained && [
      { action: 'drain' },
      { action: 'stop', component: drained.name, runner: drained.runner },
    ],
    install,
    withNewFlags.length > 0 && { action: 'update-flags', components: withNewFlags },
    ...components.map(({ name, repointed = [] }) =>
      repointed.map((change) => ({ action: 'set-flag' as const, component: name, ...change })),
    ),
    components.some((each) => each.runner?.kind === 'systemd' && hasNewSettings(each)) && {
      action: 'reload-units',
    },
    ...components.map(actionsFor),
  );
}

const hasNewSettings = ({ isReconfigured, hasNewFlags, repointed }: ComponentFacts): boolean =>
  Boolean(isReconfigured || hasNewFlags || repointed?.length);

export function restartAction(component: ComponentName, runner: Runner | undefined): RolloutAction {
  if (!runner) {
    const text = `Restart ${component}. The files do not say how it is run`;
    return { action: 'manual', code: 'restart-component', component, text };
  }
  // systemd has its own time limit.
  const isSlowToStop = component === 'kube-apiserver' && runner.kind === 'static-pod';
  const limit = isSlowToStop ? { killAfterSeconds: API_SERVER_GRACE_SECONDS } : {};
  return { action: 'restart', component, runner, ...limit };
}

/** The next node may go down only once this one serves again. */
function awaitReadyAction({ name: component, probe }: ComponentFacts): RolloutAction | undefined {
  if (component !== 'etcd' && component !== 'kube-apiserver') return undefined;
  if (probe)
    return { action: 'await-ready', component, probe, timeoutSeconds: READY_TIMEOUT_SECONDS };
  const text = `Wait until ${component} is healthy. The files do not say how to ask it`;
  return { action: 'manual', code: 'check-health', component, text };
}

function installAction(group: NodeFacts[]): RolloutAction | undefined {
  const { files, isNew = false, staleFiles = [] } = group[0]!;
  if (files.from === 'in-place') return undefined;
  if (files.from === 'unknown') {
    return {
      action: 'manual',
      code: 'copy-files',
      text: "Make the node's files match these, unless they were changed in place",
      files: group.flatMap((node) => ('paths' in node.files ? node.files.paths : [])),
    };
  }
  const { from, targetFolder, changes } = files;
  if (changes.length === 0) return undefined;
  const onNode = (path: string): string => posix.join(targetFolder, path);
  return {
    action: 'install',
    from,
    sources: group.flatMap(({ name: node, files: own }) =>
      'folder' in own ? { node, folder: own.folder } : [],
    ),
    targetFolder,
    files: changes.flatMap(({ path, mode, keepIfItHolds }) =>
      mode === undefined
        ? []
        : { source: path, target: onNode(path), mode, ...(keepIfItHolds && { keepIfItHolds }) },
    ),
    wholeBundle: isNew && from === 'bundle',
    deletions: [
      ...changes.filter(({ mode }) => mode === undefined).map(({ path }) => onNode(path)),
      ...staleFiles,
    ],
  };
}
