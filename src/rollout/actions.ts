import type { RolloutAction } from './model.ts';

/** The actions whose conditions hold, for lists written as `condition && action`. */
export function applicableActions(
  ...actions: (RolloutAction | RolloutAction[] | false | undefined)[]
): RolloutAction[] {
  return actions.flatMap((action) => action || []);
}
