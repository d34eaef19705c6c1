import { setImmediate as nextTurn } from 'node:timers/promises';
import { onWriting } from '../support/abort.ts';

const STOP_SIGNALS = ['SIGINT', 'SIGTERM', 'SIGHUP'] as const;

/**
 * Runs the program. Until it writes, a signal ends it at once, as by default. From then on the
 * signal aborts `work`, which finishes or takes back its change, and only then ends the process.
 */
export async function deferSignalsWhileWriting(
  work: (signal: AbortSignal) => Promise<void>,
): Promise<void> {
  const controller = new AbortController();
  let received: NodeJS.Signals | undefined;
  const stop = (name: NodeJS.Signals): void => {
    received ??= name;
    controller.abort(new Error(`stopped by ${name}; the change was not made`));
  };
  let isListening = false;
  const listen = (): void => {
    if (!isListening) for (const name of STOP_SIGNALS) process.on(name, stop);
    isListening = true;
  };
  await onWriting(listen, () => work(controller.signal));
  if (!isListening) return;

  // A signal that has just arrived is delivered within one whole turn of the event loop.
  await nextTurn();
  await nextTurn();
  for (const name of STOP_SIGNALS) process.off(name, stop);
  if (!received) return;
  await new Promise((resolve) => process.stdout.write('', resolve));
  // A shell stops its script only if the command dies of the signal.
  process.kill(process.pid, received);
}
