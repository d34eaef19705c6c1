import type { ManualAction, Rollout } from './model.ts';
import { planRollout } from './plan.ts';

/** Nothing records which nodes an undone change had reached, so a person must tell. */
export function undoRollout(command: string): Rollout {
  // A person's own kubeconfig is on no node.
  if (command.startsWith('kubeconfig')) return [];
  const restore: ManualAction = {
    action: 'manual',
    code: 'restore-nodes',
    text: 'If the change had reached a node, take the steps of its roll-out there again, with the restored files',
  };
  return planRollout({ location: {}, once: { 'unknown-nodes': [restore] } });
}
