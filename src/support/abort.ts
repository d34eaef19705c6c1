import { AsyncLocalStorage } from 'node:async_hooks';

// The signal is kept in AsyncLocalStorage, so no planner has to pass it on. Without a signal,
// nothing here waits or throws.

export interface Abortable {
  /**
   * Stops the call, which then rejects with the signal's reason and has written nothing. A change
   * that is already taking effect is finished instead, and the call resolves.
   */
  signal?: AbortSignal;
}

interface Call {
  signal: AbortSignal | undefined;
  /** When the event loop last had a turn. */
  resumedAt: number;
  /** Shared by concurrent loops: the event loop only gets a turn if all of them wait. */
  pause?: Promise<void>;
}

/**
 * Thrown instead of the signal's reason, which code further up could mistake for an ordinary
 * failure.
 */
class Aborted extends Error {}

const MILLISECONDS_BETWEEN_PAUSES = 10;
const calls = new AsyncLocalStorage<Call>();

/** Runs `work` so that `signal` stops it at its next checkpoint. No outer signal reaches it. */
export async function withSignal<T>(
  signal: AbortSignal | undefined,
  work: () => Promise<T>,
): Promise<T> {
  if (!signal && !calls.getStore()) return work();
  signal?.throwIfAborted();
  try {
    return await calls.run({ signal, resumedAt: performance.now() }, work);
  } catch (error) {
    throw error instanceof Aborted ? signal!.reason : error;
  }
}

const writingListeners = new AsyncLocalStorage<() => void>();

/** Runs `work`, and calls `listener` whenever it is about to lock or stage something. */
export function onWriting<T>(listener: () => void, work: () => T): T {
  return writingListeners.run(listener, work);
}

/** From here on, ending the process would leave something behind. */
export function announceWriting(): void {
  writingListeners.getStore()?.();
}

/** For Node's own functions that take a signal. Call `throwIfAborted` when one of them fails. */
export function currentSignal(): AbortSignal | undefined {
  return calls.getStore()?.signal;
}

export function throwIfAborted(): void {
  if (currentSignal()?.aborted) throw new Aborted('the call was aborted');
}

/** A point at which long work may stop. Now and then it pauses, so that a timer can abort it. */
export async function checkpoint(): Promise<void> {
  const call = calls.getStore();
  if (!call?.signal) return;
  if (performance.now() - call.resumedAt > MILLISECONDS_BETWEEN_PAUSES) {
    await (call.pause ??= pause(call));
  }
  throwIfAborted();
}

async function pause(call: Call): Promise<void> {
  await new Promise((resolve) => setImmediate(resolve));
  call.resumedAt = performance.now();
  call.pause = undefined;
}

/** The rest of this call must run to its end: it completes a change, or cleans up after one. */
export function ignoreAbortFromNowOn(): void {
  const call = calls.getStore();
  if (call) call.signal = undefined;
}
