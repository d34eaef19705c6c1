import { type AuthorityName, servesAs } from '../../kubernetes/trust-domains.ts';
import type { StagePlan } from './plan.ts';
import { signingAndStandbyKeys, type StageReached, type RotatedKey } from './state.ts';

const OUTCOMES: Record<StageReached, string> = {
  started: 'old and new are trusted, and the old signs',
  switched: 'old and new are trusted, and the new signs',
  reverted: 'old and new are trusted, and the old signs again',
  finished: 'only the new is trusted',
  aborted: 'only the old is trusted',
};

/** Where a step leaves things, in words. */
export function summarizeStage({
  keys,
  stage,
  stillTrusted,
}: {
  keys: { authorities: AuthorityName[] }[];
  stage: StageReached;
  stillTrusted: unknown[];
}): string {
  const roles = keys.flatMap(({ authorities }) => authorities);
  const cas = `${new Intl.ListFormat('en-GB').format(roles)} ${keys.length > 1 ? 'CAs' : 'CA'}`;
  const outcome =
    stillTrusted.length > 0
      ? `the rotation is ${stage}, but some files trust more than the ${stage === 'finished' ? 'new' : 'old'}`
      : OUTCOMES[stage];
  return `the ${roles.length > 0 ? cas : 'service-account key'}: ${outcome}`;
}

export function discoveryHash({
  rotation: { keys, stage },
  move,
  reissue,
}: StagePlan): string | undefined {
  const key = keys.find(({ authorities }) => servesAs(authorities, 'cluster-server'));
  const keyId = key && (move === 'trust' ? key.to : signingAndStandbyKeys(key, stage).signing);
  return keyId && !reissue.tree.keyring.isPreviewKey(keyId) ? `sha256:${keyId}` : undefined;
}

/** The keys being rotated. A key that a dry run would create has no fingerprint yet. */
export function reportedKeys({
  rotation,
  reissue,
}: StagePlan): Pick<RotatedKey, 'authorities' | 'from' | 'to'>[] {
  const known = (keyId: string): string => (reissue.tree.keyring.isPreviewKey(keyId) ? '' : keyId);
  return rotation.keys.map(({ authorities, from, to }) => ({
    authorities,
    from: known(from),
    to: known(to),
  }));
}
