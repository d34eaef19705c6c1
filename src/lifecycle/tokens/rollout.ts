import type { ManualAction, Rollout } from '../../rollout/model.ts';
import { planRollout } from '../../rollout/plan.ts';

/** A token file outside a cluster folder does not say which nodes read it. */
export function tokenFileRollout(path: string): Rollout {
  const update: ManualAction = {
    action: 'manual',
    code: 'update-unknown-nodes',
    text: 'Give this file to each control plane, and restart its kube-apiserver, one at a time',
    component: 'kube-apiserver',
    files: [path],
  };
  return planRollout({ location: {}, once: { 'unknown-nodes': [update] } });
}
