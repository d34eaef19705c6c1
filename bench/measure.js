import { execFileSync, spawnSync } from 'node:child_process';
import * as fs from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { fileURLToPath } from 'node:url';

const here = (path) => fileURLToPath(new URL(path, import.meta.url));
export const PROGRAM = here('../dist/bin/pki.js');
export const script = (name) => here(`./${name}`);

const scratch = fs.mkdtempSync(join(tmpdir(), 'pki-bench-'));
process.on('exit', () => fs.rmSync(scratch, { recursive: true, force: true }));
// It adds 55 ms to each start of Node.
delete process.env.NODE_EXTRA_CA_CERTS;

export function folder(files = {}) {
  const dir = fs.mkdtempSync(join(scratch, 'd'));
  for (const [name, content] of Object.entries(files)) {
    fs.mkdirSync(dirname(join(dir, name)), { recursive: true });
    fs.writeFileSync(
      join(dir, name),
      typeof content === 'string' ? content : JSON.stringify(content),
    );
  }
  return dir;
}

/** Runs a whole process, and gives its wall time in milliseconds and its output. */
export function timed(program, args, cwd) {
  const start = performance.now();
  const { status, stdout, stderr } = spawnSync(program, args, {
    cwd,
    encoding: 'utf8',
    maxBuffer: Infinity,
  });
  const ms = performance.now() - start;
  if (status !== 0)
    throw new Error(
      `${program} ${args.join(' ')}: exit ${status}\n${stderr}${stdout.slice(0, 2000)}`,
    );
  return { ms, stdout, stderr };
}

/** Likewise for Node, with its peak memory in megabytes. */
export function timedWithMemory(node, args, cwd) {
  // What earlier runs left unflushed is not this one's work.
  execFileSync('sync');
  const run = timed(node, ['--import', script('peak-memory.js'), ...args], cwd);
  return { ...run, mb: Number(/peak (\d+)$/m.exec(run.stderr)[1]) / 1024 };
}

/** Runs a shell line `count` times, two at a time, with `{}` as the number. Gives the time of one. */
export function twoAtATime(count, line, cwd) {
  return timed('sh', ['-c', `seq ${count} | xargs -P 2 -I {} sh -c "$0"`, line], cwd).ms / count;
}

export const median = (values) => values.toSorted((a, b) => a - b)[values.length >> 1];

export function check(holds, what) {
  if (!holds) throw new Error(`invalid output: ${what}`);
}

export function checkChain(ca, leaf) {
  timed('openssl', ['verify', '-CAfile', ca, leaf]);
}
