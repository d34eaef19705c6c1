import { unique } from '../support/collections.ts';
import type { Rollout } from './model.ts';

/** What `renew --exec` tells its command about a roll-out. */
export function hookEnvironment(
  rollout: Rollout,
): Record<'PKI_RESTART' | 'PKI_RESTART_SCRIPT', string> {
  const phases = rollout.filter(({ steps }) => steps.some(({ action }) => action === 'restart'));
  const restarts = phases.flatMap(({ steps }) => steps.filter((step) => step.action === 'restart'));
  // One failure must not leave the other components with their old certificates.
  const script = ['failed=0', ...restarts.map(({ command }) => `${command} || failed=1`)];
  const isOneNode = phases.flatMap(({ nodes }) => nodes).length <= 1;
  return {
    PKI_RESTART: unique(restarts.map(({ component }) => component)).join(' '),
    PKI_RESTART_SCRIPT: isOneNode
      ? [...script, 'exit $failed'].join('\n')
      : 'echo "pki: the restarts are on several nodes, so no one script makes them" >&2; exit 1',
  };
}
