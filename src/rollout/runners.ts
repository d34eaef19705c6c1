import { basename, posix } from 'node:path';
import type { NodeConfig } from '../cluster/config/schema.ts';
import { KUBEADM } from '../distributions/kubeadm.ts';
import type { RunningComponent } from '../inventory/model.ts';
import type { ComponentName } from '../kubernetes/components.ts';
import type { Runner } from './model.ts';

/** How cluster.yaml says that a node runs its components. */
export type RunnerSettings = Pick<NodeConfig, 'runner'> &
  Partial<Pick<NodeConfig, 'units' | 'manifests'>>;

const usualManifest = (component: ComponentName): string => `${component}.yaml`;
const staticPod = (manifest: string, folder: string = KUBEADM.manifestDir): Runner => ({
  kind: 'static-pod',
  manifest: posix.resolve(folder, manifest),
});
const systemdService = (unit: string): Runner => ({
  kind: 'systemd',
  unit: unit.replace(/\.service$/, ''),
});

/**
 * Returns undefined for kube-proxy on a node with static pods. There it is a DaemonSet, and reads
 * no file of the node.
 */
export function configuredRunner(
  { runner, units = {}, manifests = {} }: RunnerSettings,
  component: ComponentName,
): Runner | undefined {
  const [unit, manifest] = [units[component], manifests[component]];
  if (unit) return systemdService(unit);
  if (manifest) return staticPod(manifest);
  if (runner === 'systemd' || component === 'kubelet') return systemdService(component);
  return component === 'kube-proxy' ? undefined : staticPod(usualManifest(component));
}

/**
 * How a node outside a cluster folder runs a component. Without a manifest or a unit, it assumes
 * the defaults of the distribution that the file names suggest.
 */
export function detectRunner({
  name,
  runBy,
  unit,
  source,
  distribution,
}: RunningComponent): Runner {
  if (runBy === 'static-pod') return staticPod(basename(source!.path));
  const launch = distribution?.launch(name) ?? { unit: unit ?? name };
  if (launch === 'static-pod') return staticPod(usualManifest(name), distribution!.manifestDir);
  return systemdService(launch.unit);
}

/** Whether any of these components is a static pod. */
export const hasStaticPods = (components: RunningComponent[]): boolean =>
  components.some((component) => detectRunner(component).kind === 'static-pod');

/** The fewest settings with which cluster.yaml gives `components` the runners that they have. */
export function runnerSettings(
  components: RunningComponent[],
  isStaticPodCluster: boolean,
): Partial<RunnerSettings> {
  const isWorker = components.every(({ name }) => name === 'kubelet');
  const usesPods = hasStaticPods(components) || (isWorker && isStaticPodCluster);
  const runner = usesPods ? 'static-pods' : 'systemd';
  const settings: Partial<RunnerSettings> = usesPods ? { runner } : {};
  for (const component of components) {
    const { name } = component;
    const found = detectRunner(component);
    if (JSON.stringify(found) === JSON.stringify(configuredRunner({ runner }, name))) continue;
    if (found.kind === 'systemd') (settings.units ??= {})[name] = found.unit;
    else (settings.manifests ??= {})[name] = posix.basename(found.manifest);
  }
  return settings;
}
