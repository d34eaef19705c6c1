import type { RunningComponent } from '../inventory/model.ts';
import { restartAction } from '../rollout/node-actions.ts';
import { configuredRunner, detectRunner } from '../rollout/runners.ts';
import { shellCommand } from '../rollout/shell.ts';
import type { ClusterFolder } from './context.ts';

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

/** Says to restart a component, with the command if that is known. */
export function restartAdvice(component: RunningComponent, folder?: ClusterFolder): string {
  const command = restartCommand(component, folder);
  return `restart ${component.name}${command ? `: ${command}` : ''}`;
}
