import { spawn } from 'node:child_process';
import { createHash } from 'node:crypto';
import * as fs from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { afterAll } from 'vitest';

export const PROJECT = fileURLToPath(new URL('../..', import.meta.url));
export const PROGRAM = join(PROJECT, 'dist/bin/pki.js');

const scratch = fs.realpathSync(fs.mkdtempSync(join(tmpdir(), 'pki-test-')));
// The library must not find a cluster folder of the developer's, as ./cluster or by PKI_DIR.
process.chdir(tempDir());
delete process.env.PKI_DIR;
afterAll(() => {
  process.chdir(PROJECT);
  fs.rmSync(scratch, { recursive: true, force: true });
});

/** A new folder holding `files`, removed after the test file. */
export function tempDir(files = {}) {
  const dir = fs.mkdtempSync(join(scratch, 'd'));
  for (const [name, content] of Object.entries(files)) {
    fs.mkdirSync(dirname(join(dir, name)), { recursive: true });
    fs.writeFileSync(join(dir, name), content);
  }
  return dir;
}

export const read = (...path) => fs.readFileSync(join(...path), 'utf8');

/** Runs a program, with none of the developer's own cluster settings, to `{code, stdout, stderr}`. */
export function exec(program, args, { cwd = scratch, env = {}, input = '' } = {}) {
  const foreign = /^(PKI_|KUBECONFIG$|NODE_EXTRA_CA_CERTS$)|_proxy$/i;
  const inherited = Object.entries(process.env).filter(([name]) => !foreign.test(name));
  const child = spawn(program, args, {
    cwd,
    env: { ...Object.fromEntries(inherited), HOME: scratch, ...env },
  });
  const [out, err] = [[], []];
  child.stdout.on('data', (chunk) => out.push(chunk));
  child.stderr.on('data', (chunk) => err.push(chunk));
  // A program that fails early does not read its input.
  child.stdin.on('error', () => {}).end(input);
  return new Promise((resolve, reject) => {
    child.on('error', reject).on('close', (code) => {
      resolve({ code, stdout: `${Buffer.concat(out)}`, stderr: `${Buffer.concat(err)}` });
    });
  });
}

/** The standard output of a program that must succeed. */
export async function execOk(program, args, options) {
  const { code, stdout, stderr } = await exec(program, args, options);
  if (code !== 0) throw new Error(`${program} ${args.join(' ')}: exit ${code}\n${stderr}${stdout}`);
  return stdout;
}

export const pki = (args, options) => exec(process.execPath, [PROGRAM, ...args], options);
export const pkiOk = (args, options) => execOk(process.execPath, [PROGRAM, ...args], options);
export const pkiJson = async (args, options) =>
  JSON.parse(await pkiOk([...args, '--json'], options));

/** Each file's mode and digest by relative path, to compare a folder before and after. */
export function snapshot(dir, { state = true } = {}) {
  const files = {};
  for (const name of fs.readdirSync(dir, { recursive: true }).sort()) {
    if (!state && name.split('/').includes('.pki')) continue;
    const path = join(dir, name);
    const status = fs.lstatSync(path);
    if (status.isSymbolicLink()) files[name] = `-> ${fs.readlinkSync(path)}`;
    if (!status.isFile()) continue;
    const digest = createHash('sha256').update(fs.readFileSync(path)).digest('hex');
    files[name] = `${(status.mode & 0o777).toString(8)} ${digest}`;
  }
  return files;
}

/** The paths that differ between two snapshots. */
export function changedFiles(before, after) {
  const paths = new Set([...Object.keys(before), ...Object.keys(after)]);
  return [...paths].filter((path) => before[path] !== after[path]).sort();
}
