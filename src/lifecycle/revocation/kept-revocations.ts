import type { Draft } from '../../cluster/draft.ts';
import { PUBLIC_MODE } from '../../cluster/layout.ts';
import { toLine } from '../../store/json-lines.ts';
import { REVOCATIONS_FILE } from '../../store/layout.ts';
import { readKeptRevocations, type StampedEvent } from '../../store/record.ts';

/**
 * Copies each revoked key's ID to the file beside the CAs, so that it outlasts `.pki`. A revocation
 * list cannot serve for that, as it holds only serials.
 */
export function draftKeptRevocations(draft: Draft, now: Date): void {
  const kept = new Map(readKeptRevocations(draft.dir).map((event) => [event.sha256, event]));
  const keptBefore = kept.size;
  const revoked = [
    ...[...draft.record().values()].filter(({ state }) => state === 'revoked'),
    ...draft.events
      .filter(({ event }) => event === 'revoked')
      .map((event) => ({ ...event, when: now.toISOString() })),
  ];
  for (const { when: time, sha256, serial, keyId, issuerKeyId } of revoked) {
    const event: StampedEvent = { time, event: 'revoked', sha256, serial, keyId, issuerKeyId };
    if (keyId && !kept.has(sha256)) kept.set(sha256, event);
  }
  if (kept.size === keptBefore) return;
  const text = Array.from(kept.values(), toLine).join('');
  draft.write(REVOCATIONS_FILE, text, 'revoked keys', { mode: PUBLIC_MODE });
}
