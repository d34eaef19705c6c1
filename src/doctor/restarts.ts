import type { InventoryFile, RunningComponent } from '../inventory/model.ts';
import { findNodeHostname } from '../inventory/roles.ts';
import { restartAction } from '../rollout/node-actions.ts';
import { configuredRunner, detectRunner } from '../rollout/runners.ts';
import { shellCommand } from '../rollout/shell.ts';
import { unique } from '../support/collections.ts';
import { type ClusterFolder, type DoctorContext, findClusterFolder } from './context.ts';
import type { Finding } from './rule.ts';

/** The roll-out's command that restarts a component. None if nothing says how it is run. */
export function restartCommand(
  component: RunningComponent,
  folder?: ClusterFolder,
): string | undefined {
  const { name, node, runBy } = component;
  const settings = folder?.config?.nodes.find((each) => each.name === node.name);
  const isFound = runBy === 'systemd' || runBy === 'static-pod';
  const runner = isFound ? detectRunner(component) : settings && configuredRunner(settings, name);
  return shellCommand(restartAction(name, runner));
}

/** The restarts that follow a fix of `file`, in words and as commands. */
export function describeRestarts(
  context: DoctorContext,
  components: RunningComponent[],
  file: InventoryFile | undefined,
): Pick<Finding, 'next' | 'restarts'> {
  if (components.length === 0) return {};
  const folder = file && findClusterFolder(context, file);
  const restarts = components.flatMap((component) => {
    const command = restartCommand(component, folder);
    const { node } = component;
    return command ? { node: findNodeHostname(node) ?? node.name, command } : [];
  });
  const names = unique(components.map(({ name }) => name)).join(', ');
  return { next: `restart ${names}`, ...(restarts.length > 0 && { restarts }) };
}

/** Says to restart a component, with the command if that is known. */
export function restartAdvice(component: RunningComponent, folder?: ClusterFolder): string {
  const command = restartCommand(component, folder);
  return `restart ${component.name}${command ? `: ${command}` : ''}`;
}
