import { posix } from 'node:path';
import type { ComponentName } from '../kubernetes/components.ts';
import {
  pathArgument,
  pkiCommand,
  type ClusterLocation,
  shellLine,
} from '../support/command-line.ts';
import type { InstallAction, NodeCommand, Probe, RolloutAction } from './model.ts';

/** The POSIX shell command for an action, if there is one that is the same on every node. */
export function shellCommand(step: RolloutAction): string | undefined {
  switch (step.action) {
    case 'restart':
      if (step.runner.kind === 'systemd')
        return shellLine(['systemctl', 'restart', step.runner.unit]);
      return signalStaticPod(step.component, step.killAfterSeconds);
    case 'stop':
    case 'start':
      if (step.runner.kind === 'systemd')
        return shellLine(['systemctl', step.action, step.runner.unit]);
      return moveManifest(step.action, step.component, step.runner.manifest);
    case 'await-ready': {
      const loop = `until ${probeCommand(step.probe)}; do sleep 1; done`;
      return shellLine(['timeout', `${step.timeoutSeconds}`, 'sh', '-c', loop]);
    }
    case 'reload-units':
      return shellLine(['systemctl', 'daemon-reload']);
    case 'rejoin':
      return shellLine(['rm', '-f', ...step.deletions]);
    case 'ensure-namespace':
      return ['get', 'create']
        .map((verb) => kubectl(step.kubeconfig, verb, 'namespace', step.name))
        .join(' || ');
    case 'apply-manifests':
      return kubectl(
        step.kubeconfig,
        'apply',
        ...step.paths.flatMap((p) => ['-f', pathArgument(p)]),
      );
    case 'delete-object': {
      const { kind, name, namespace } = step.object;
      const scope = namespace ? ['-n', namespace] : [];
      return kubectl(undefined, 'delete', kind.toLowerCase(), name, ...scope, '--ignore-not-found');
    }
    case 'manual':
      return step.command;
    default:
      return undefined;
  }
}

/** The commands of an action that differ from node to node. */
export function nodeCommands(
  step: RolloutAction,
  nodes: string[],
  location: ClusterLocation,
): NodeCommand[] | undefined {
  if (step.action === 'install')
    return step.sources.flatMap((source) => installCommands(step, source, location));
  if (step.action !== 'update-flags' && step.action !== 'set-up') return undefined;
  return nodes.flatMap((node) =>
    step.components.map((component): NodeCommand => ({
      node,
      on: 'local',
      command: pkiCommand(location, 'flags', component, '--node', node),
    })),
  );
}

const kubectl = (kubeconfig: string | undefined, ...words: string[]): string =>
  shellLine([
    'kubectl',
    ...(kubeconfig ? ['--kubeconfig', pathArgument(kubeconfig)] : []),
    ...words,
  ]);

function installCommands(
  { from, targetFolder, files, wholeBundle, deletions }: InstallAction,
  { node, folder }: InstallAction['sources'][number],
  location: ClusterLocation,
): NodeCommand[] {
  const removal = deletions.length > 0 ? [['rm', '-f', ...deletions]] : [];
  if (files.length === 0) return [{ node, on: 'node', command: shellLine(...removal) }];
  // The name of a copied node may be a path.
  const archive = pathArgument(`${node.replaceAll('/', '_')}.tar.gz`);
  const sources = files.map(({ source }) => pathArgument(source));
  const pack =
    from === 'bundle'
      ? pkiCommand(location, 'export node', node, '--overwrite')
      : `(${shellLine(['umask', '077'], ['tar', '-czf', archive, '-C', pathArgument(folder), ...sources])})`;
  // With -o the files belong to root, and not to whoever made the archive.
  const unpack = (members: string[]): string =>
    shellLine(['tar', '-xpof', archive, '-C', targetFolder, ...members.map(pathArgument)]);
  const always = files.filter(({ keepIfItHolds }) => !keepIfItHolds).map(({ source }) => source);
  const unlessKept = files.flatMap(({ source, target, keepIfItHolds }) =>
    keepIfItHolds
      ? `{ ${shellLine(['grep', '-qsF', keepIfItHolds, target])} || ${unpack([source])}; }`
      : [],
  );
  // A bundle's archive holds all of the node's files, and any other only the changed ones.
  const takesWholeArchive = from === 'copy' || (wholeBundle && unlessKept.length === 0);
  const commands = [
    targetFolder !== '/' && shellLine(['mkdir', '-p', targetFolder]),
    always.length > 0 && unpack(takesWholeArchive ? [] : always),
    ...unlessKept,
    shellLine(...removal),
  ];
  return [
    { node, on: 'local', command: pack },
    { node, on: 'node', command: commands.filter(Boolean).join(' && ') },
  ];
}

/**
 * Arguments for grep that match the processes of a static pod's container, with no need of crictl.
 * The kubelet mounts a file from the pod's folder in each. Only a static pod's UID has no dashes.
 */
const containerGrepArguments = (component: ComponentName): string =>
  `"/pods/[0-9a-f]{32}/containers/${component}/" /proc/[0-9]*/mountinfo`;

/** Deleting a static pod with kubectl removes only its mirror. The kubelet restarts one that ends. */
function signalStaticPod(component: ComponentName, killAfterSeconds: number | undefined): string {
  const find = `p=$(grep -lsE ${containerGrepArguments(component)} | cut -d/ -f3)`;
  const wait =
    killAfterSeconds === undefined
      ? 'while kill -0 $p 2>/dev/null; do sleep 1; done'
      : `sleep ${killAfterSeconds} && { kill -9 $p 2>/dev/null || true; }`;
  // A pod that is not running now will read the new files when it starts.
  const exitIfNotRunning = `[ -n "$p" ] || { echo "no static pod runs ${component} now" >&2; exit 0; }`;
  // Unlike sh and bash, zsh would not split a bare $p into words.
  return shellLine(['sh', '-c', `${find}; ${exitIfNotRunning}; kill $p && ${wait}`]);
}

function moveManifest(verb: 'stop' | 'start', component: ComponentName, manifest: string): string {
  // The kubelet ignores a manifest whose name starts with a dot.
  const hidden = posix.join(posix.dirname(manifest), `.${posix.basename(manifest)}`);
  if (verb === 'stop') {
    const wait = `while grep -qsE ${containerGrepArguments(component)}; do sleep 1; done`;
    return `${shellLine(['mv', manifest, hidden])} && ${wait}`;
  }
  // A manifest that was installed meanwhile is the newer one.
  const restore = `${shellLine(['test', '-e', manifest])} || ${shellLine(['mv', hidden, manifest])}`;
  return `{ ${restore}; } && ${shellLine(['rm', '-f', hidden])}`;
}

function probeCommand({ url, address, ca, certificate, key }: Probe): string {
  const host = address?.includes(':') ? `[${address}]` : address;
  const route = [
    '--noproxy',
    new URL(url).hostname,
    ...(host ? ['--connect-to', `::${host}:`] : []),
  ];
  const tls = ['--cacert', ca, '--cert', certificate, '--key', key];
  return shellLine(['curl', '-fs', '-m', '5', ...route, ...tls, url]);
}
