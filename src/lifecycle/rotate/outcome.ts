import { type AuthorityName, servesAs } from '../../kubernetes/trust-domains.ts';
import type { Stage } from './plan.ts';
import { partsOf, type RotationStage } from './state.ts';

/** Where a rotation stands after a step. */
export type StageReached = RotationStage | 'finished' | 'aborted';

const OUTCOMES: Record<StageReached, string> = {
  started: 'old and new are trusted, and the old signs',
  switched: 'old and new are trusted, and the new signs',
  reverted: 'old and new are trusted, and the old signs again',
  finished: 'only the new is trusted',
  aborted: 'only the old is trusted',
};

/** Where a step leaves things, in words. */
export function summaryOf({
  keys,
  stage,
}: {
  keys: { authorities: AuthorityName[] }[];
  stage: StageReached;
}): string {
  const parts = keys.flatMap(({ authorities }) => authorities);
  const cas = `${new Intl.ListFormat('en-GB').format(parts)} ${keys.length > 1 ? 'CAs' : 'CA'}`;
  return `the ${parts.length > 0 ? cas : 'service-account key'}: ${OUTCOMES[stage]}`;
}

export function joinHashOf({ rotation: { keys, stage }, move }: Stage): string | undefined {
  const key = keys.find(({ authorities }) => servesAs(authorities, 'cluster-server'));
  return key && `sha256:${move === 'trust' ? key.to : partsOf(key, stage).signing}`;
}
