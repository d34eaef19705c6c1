import type { ClusterLocation } from '../support/command-line.ts';
import { formatDate } from '../support/duration.ts';
import type { RolloutAction, RolloutStep, StepPlace } from './model.ts';
import { nodeCommands, shellCommand } from './shell.ts';

const STEP_TARGETS: Record<RolloutAction['action'], StepPlace> = {
  install: 'node',
  restart: 'node',
  stop: 'node',
  start: 'node',
  reload: 'node',
  'await-ready': 'node',
  rejoin: 'node',
  'reload-units': 'node',
  'ensure-namespace': 'api',
  'apply-manifests': 'api',
  'delete-object': 'api',
  wait: 'local',
  drain: 'person',
  undrain: 'person',
  'move-leader': 'person',
  'set-flag': 'person',
  'update-flags': 'person',
  'set-up': 'person',
  'update-clients': 'person',
  manual: 'person',
};

/** Adds to an action where it runs, its text and its commands, for a phase with these `nodes`. */
export function describeAction(
  action: RolloutAction,
  nodes: string[],
  location: ClusterLocation,
): RolloutStep {
  const command = shellCommand(action);
  const byNode = nodeCommands(action, nodes, location);
  return {
    ...action,
    on: STEP_TARGETS[action.action],
    text: actionText(action),
    ...(command && { command }),
    ...(byNode && { nodeCommands: byNode }),
  };
}

function actionText(step: RolloutAction): string {
  switch (step.action) {
    case 'install':
      if (step.files.length === 0) return 'Delete the files that it no longer needs';
      return `Install its ${step.from === 'bundle' ? 'bundle' : 'changed files'}: make the archive, copy it to the node, and unpack it`;
    case 'restart':
      return `Restart ${step.component}`;
    case 'stop':
      return `Stop ${step.component}`;
    case 'start':
      return `Start ${step.component}`;
    case 'reload':
      return `${step.component} reloads the files by itself`;
    case 'await-ready':
      return `Wait until ${step.component} is ready`;
    case 'drain':
      return 'If it is behind a load balancer, take it out, and let its requests end';
    case 'undrain':
      return 'Return it to the load balancer';
    case 'move-leader':
      return `If its etcd is the leader of several members: hold new requests at the load balancer, make another member the leader, release them, and wait ${step.settleSeconds} s`;
    case 'set-flag':
      return `Point ${step.component}'s --${step.flag} at ${step.file}, in the same folder`;
    case 'update-flags':
      return `Give ${step.components.join(', ')} the new flags`;
    case 'set-up':
      return 'Start each component with its flags';
    case 'reload-units':
      return 'Have systemd read the edited units';
    case 'rejoin':
      return 'Have the kubelet join again with its token';
    case 'update-clients':
      return 'Replace every copy of these, and restart what reads them';
    case 'ensure-namespace':
      return `Create the namespace ${step.name}, unless it exists`;
    case 'apply-manifests':
      return 'Update the cluster';
    case 'delete-object':
      return `Delete the ${step.object.kind} ${step.object.name}; what it holds stays in force until then`;
    case 'wait':
      return `Wait for pods to get new tokens: one hour from the last API server's restart, so ${formatDate(step.until)} at the earliest. A pod that asks for longer tokens takes up to a day, and one that reads its token only once must restart`;
    case 'manual':
      return step.text;
  }
}
