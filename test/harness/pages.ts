import * as fs from 'node:fs';
import { delimiter, join } from 'node:path';
import { isDeepStrictEqual } from 'node:util';
import { expect } from 'vitest';
import { startCluster } from './control-plane.ts';
import { exec, PROGRAM, PROJECT, read, snapshot, tempDir } from './pki.ts';
import { program } from './programs.ts';

/** All that is passed over: `.ci/run` runs these very words, to get here. */
const PASSED_OVER = /^npm ci && (npm test)?/;

/* The page's addresses are not ours. kubectl goes to loopback, but checks the certificate for the
 * page's own endpoint; the /etc/kubernetes or `-C /` of `ssh HOST` is the folder ./HOST. */
const PRELUDE = `set -eo pipefail
  kubectl() { "$KUBECTL" --server="\${SERVER:?}" --tls-server-name="$ENDPOINT" "$@"; }
  ssh() {
    local line=\${2//\\/etc\\/kubernetes/$PWD/$1}
    sh -c "\${line//-C \\/ /-C $PWD/$1 }"
  }`;

/** A PATH on which `pki` and `kube-pki` are the program under test. */
export function pathWithPki() {
  const script = `#!/bin/sh\nexec '${process.execPath}' '${PROGRAM}' "$@"\n`;
  const bin = tempDir({ pki: script, 'kube-pki': script });
  for (const name of fs.readdirSync(bin)) fs.chmodSync(join(bin, name), 0o755);
  return bin + delimiter + process.env.PATH;
}

/** A page's text by heading. What precedes the first section goes under the page's title. */
export function sectionsOf(page) {
  const sections = read(PROJECT, page).slice('# '.length).split(/^## /m);
  return Object.fromEntries(sections.map((text) => [text.split('\n', 1)[0], text]));
}

/** A command goes on over the lines that are indented further, and ends with a loop's `done`. */
function commandsOf(text) {
  return Array.from(text.matchAll(/^( *)```sh\n([^]*?)^ *```/gm)).flatMap(([, indent, block]) =>
    block
      .replace(new RegExp(`^${indent}`, 'gm'), '')
      .trim()
      .split(/\n(?! |done\b)/),
  );
}

/**
 * Someone who types a page's commands in `cwd`. Their cluster runs on cp-1's bundle, in `installDir`
 * or else where it lies in ./cluster. `node` stands for the /etc/kubernetes of their own machine.
 */
export function readerIn(cwd, { node = join(cwd, 'no-node'), installDir, port } = {}) {
  const clusterDir = join(cwd, 'cluster');
  const env = { HOME: cwd, PATH: pathWithPki() };
  let plane;
  let loaded;

  /** The roll-out that pages ask for in prose: the control plane, running on its present files. */
  async function rollOut() {
    const bundle = snapshot(installDir ?? join(clusterDir, 'nodes/cp-1'));
    if (!plane) plane = await startCluster({ clusterDir, installDir, port });
    else if (!isDeepStrictEqual(bundle, loaded)) await plane.restart();
    loaded = bundle;
    return plane;
  }

  async function kubectlSettings() {
    const [, endpoint] = /server: (\S+)/.exec(read(clusterDir, 'users/super-admin.conf'));
    const { url } = await rollOut();
    return { KUBECTL: program('kubectl'), SERVER: url, ENDPOINT: new URL(endpoint).hostname };
  }

  /** Runs the shell blocks of `text`, to their standard output. Each must exit as it says. */
  async function follow(text) {
    let output = '';
    for (const command of commandsOf(text)) {
      const line = command.replace(PASSED_OVER, '');
      const script = line.includes('ssh ') ? line : line.replace(/(?<!\w)\/etc\/kubernetes/g, node);
      const { code, stdout, stderr } = await exec('bash', ['-c', `${PRELUDE}\n${script}`], {
        cwd,
        env: { ...env, ...(/\bkubectl /.test(line) && (await kubectlSettings())) },
      });
      expect(code, `${command}\n${stdout}${stderr}`).toBe(command.endsWith('# exits 1') ? 1 : 0);
      output += stdout;
    }
    return output;
  }

  return { follow, rollOut, stop: () => plane?.stop() };
}
