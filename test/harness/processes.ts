import { spawn } from 'node:child_process';
import { randomInt } from 'node:crypto';
import { once } from 'node:events';
import { createServer } from 'node:net';
import { setTimeout as sleep } from 'node:timers/promises';
import { afterAll } from 'vitest';
import { tempDir } from './pki.ts';
import { program } from './programs.ts';

const PATIENCE_MS = 60_000;
const running = new Set();
afterAll(() => Promise.all([...running].map((server) => server.stop())));

function tryListening(port) {
  const server = createServer().listen(port, '127.0.0.1').unref();
  return once(server, 'listening').then(
    () => server,
    () => undefined,
  );
}

/**
 * A loopback port that stays ours, restarts included, while this process lives. It lies below the
 * range of outgoing connections, and other test runs respect our hold on its twin 10,000 lower.
 */
export async function freePort() {
  for (;;) {
    const port = randomInt(20_000, 30_000);
    const trial = (await tryListening(port - 10_000)) && (await tryListening(port));
    if (!trial) continue;
    await once(trial.close(), 'close');
    return port;
  }
}

/** Polls until `check` gives a truthy value, and returns it. A throw counts as "not yet". */
export async function waitFor(what, check, { timeout = PATIENCE_MS, giveUp = () => false } = {}) {
  const deadline = Date.now() + timeout;
  for (;;) {
    const isLastTry = giveUp() || Date.now() > deadline;
    let cause;
    try {
      const value = await check();
      if (value) return value;
    } catch (error) {
      cause = error;
    }
    if (isLastTry) throw new Error(`gave up waiting for ${what}`, { cause });
    await sleep(100);
  }
}

/**
 * A real program, not yet started, that can be stopped and started again.
 * `args` gives its arguments anew at each start; `isReady` says when it serves.
 */
export function serverProcess(name, { args, isReady }) {
  const home = tempDir();
  let child;
  let output = '';
  const server = {
    /** Resolves to the exit code when the current run ends. */
    exited: Promise.resolve(),
    /** What the current run has printed. */
    log: () => output,
    isRunning: () => running.has(server),

    async start({ wait = true, timeout } = {}) {
      if (server.isRunning()) throw new Error(`${name} is already running`);
      output = '';
      child = spawn(program(name), await args(), {
        cwd: home,
        env: { PATH: process.env.PATH, HOME: home },
        stdio: ['ignore', 'pipe', 'pipe'],
      });
      for (const stream of [child.stdout, child.stderr]) {
        stream.on('data', (chunk) => (output += chunk));
      }
      // Its input ends when this process dies, even by SIGKILL.
      const watchdog = spawn('sh', ['-c', `read _; kill -9 ${child.pid}`]);
      running.add(server);
      server.exited = once(child, 'close').then(([code]) => {
        watchdog.kill();
        running.delete(server);
        return code;
      });
      if (wait) await server.ready({ timeout });
      return server;
    },

    /** Waits until it serves; else stops it and throws with the end of its log. */
    async ready({ timeout } = {}) {
      try {
        await waitFor(name, isReady, { timeout, giveUp: () => !server.isRunning() });
      } catch (cause) {
        await server.stop();
        const tail = output.split('\n').slice(-25).join('\n');
        throw new Error(`${name} did not become ready:\n${tail}`, { cause });
      }
    },

    /** The first line of the log that matches, once there is one. */
    logLine(pattern, { timeout } = {}) {
      const find = () => output.split('\n').find((line) => pattern.test(line));
      const giveUp = () => !server.isRunning();
      return waitFor(`${pattern} from ${name}`, find, { timeout, giveUp }).catch((error) => {
        throw new Error(`${error.message}:\n${output.slice(-3000)}`);
      });
    },

    /** Kills it; `graceful` sends SIGTERM, as an init system would. */
    async stop({ graceful = false } = {}) {
      child?.kill(graceful ? 'SIGTERM' : 'SIGKILL');
      await server.exited;
    },

    async restart(options) {
      await server.stop(options);
      return server.start(options);
    },
  };
  return server;
}
