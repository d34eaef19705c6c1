import { Agent } from 'node:https';
import { setTimeout as sleep } from 'node:timers/promises';
import { request } from '../../harness/client.ts';
import { waitFor } from '../../harness/processes.ts';

/** Spreads requests over the servers that are in its pool, as a load balancer would. Never retries. */
export class Balancer {
  #backends = new Map();
  #turn = 0;
  #held;

  add(name, url) {
    const agent = new Agent({ keepAlive: true, scheduling: 'fifo' });
    this.#backends.set(name, { url, agent, open: 0 });
  }

  /** Sends the server no more, and lets its requests end. */
  async drain(name) {
    const backend = this.#backends.get(name);
    this.#backends.delete(name);
    await waitFor(`the requests to ${name} to end`, () => backend.open === 0);
    backend.agent.destroy();
  }

  /** Has new requests wait, and those under way end, while `work` runs. */
  async holding(work) {
    let release;
    this.#held = new Promise((resolve) => (release = resolve));
    try {
      await waitFor('requests to end', () =>
        [...this.#backends.values()].every(({ open }) => open === 0),
      );
      await work();
    } finally {
      this.#held = undefined;
      release();
    }
  }

  async send(options) {
    while (this.#held) await this.#held;
    const pool = [...this.#backends.values()];
    const backend = pool[this.#turn++ % pool.length];
    backend.open++;
    try {
      return await request(backend.url, { ...options, agent: backend.agent });
    } finally {
      backend.open--;
    }
  }
}

/** Calls `send(n)` at a steady rate, however slow the answers are. `stop()` gives the count. */
export function steadily(perSecond, send) {
  const started = performance.now();
  const pending = new Set();
  let [sent, running] = [0, true];
  const loop = (async () => {
    while (running) {
      await sleep(5);
      while (sent < ((performance.now() - started) * perSecond) / 1000) {
        const call = send(sent++).finally(() => pending.delete(call));
        pending.add(call);
      }
    }
  })();
  return {
    async stop() {
      running = false;
      await loop;
      await Promise.all(pending);
      return sent;
    },
  };
}
