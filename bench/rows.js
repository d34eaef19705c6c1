import * as fs from 'node:fs';
import { join } from 'node:path';
import { findProgram } from '../scripts/programs.js';
import { cfsslFolder, describedCluster, kubeconfigOf, policyOf } from './inputs.js';
import { kubeadmCluster } from './kubeadm.js';
import {
  check,
  checkChain,
  folder,
  PROGRAM,
  script,
  timed,
  timedWithMemory,
  twoAtATime,
} from './measure.js';

/** cfssl starts a process a certificate, so its time for many follows from a sample. */
const SAMPLE = 400;
const KUBEADM_KEYS = 16;
const OUR_KEYS = 20;
const SIGNER = '-ca ca.pem -ca-key ca-key.pem -loglevel 5';

const pki = (node, line, cwd) => timed(node, [PROGRAM, ...line.split(' ')], cwd);
const largePki = (node, line, cwd) => timedWithMemory(node, [PROGRAM, ...line.split(' ')], cwd);

function checked(run, pattern) {
  check(pattern.test(run.stdout), `${pattern} in ${run.stdout.slice(0, 300)}`);
  return run;
}

function init(node, dir, run = pki) {
  const result = run(node, 'init --dir .', dir);
  const last = fs.readdirSync(join(dir, 'nodes')).at(-1);
  checkChain(join(dir, 'ca/ca.crt'), join(dir, 'nodes', last, 'pki/kubelet.crt'));
  return result;
}

/**
 * Each row has `ours(node)`, and perhaps `peer(node)` with the `target` for its time over ours.
 * `scale` multiplies the large inputs.
 */
export function rows(scale) {
  const [workers, certificates, contexts, bindings] = [5000, 10_000, 1000, 10_000].map((size) =>
    Math.round(size * scale),
  );
  const large = () => describedCluster({ workers, tokenKey: 'rsa-2048' });
  let made;
  const cluster = (node) => {
    if (!made) init(node, (made = large()));
    // Like the peers' inputs, it is then in the page cache.
    timed('sh', ['-c', 'find . -type f -exec cat {} + > /dev/null'], made);
    return made;
  };
  const cfssl = (line) => twoAtATime(SAMPLE, line, cfsslFolder()) * certificates;
  const bareNode = (node) => timed(node, ['-e', '']).ms;
  const twoKubeconfigs = () => {
    const data = fs.readFileSync(join(cfsslFolder(), 'ca.pem'), 'base64');
    return folder({
      a: kubeconfigOf(contexts / 2, 'a', data),
      b: kubeconfigOf(contexts / 2, 'b', data),
    });
  };
  let added = 0;

  return [
    {
      id: 'init',
      work: 'init, one node, defaults',
      runs: 21,
      peerName: 'kubeadm',
      target: 6,
      targetOnNode20: 3,
      peer: () => kubeadmCluster(),
      ours: (node) => init(node, folder()),
    },
    {
      id: 'rsa',
      work: `init, RSA-2048, ${OUR_KEYS} keys`,
      runs: 21,
      peerName: 'kubeadm',
      target: 2,
      peer: () => (kubeadmCluster() / KUBEADM_KEYS) * OUR_KEYS,
      ours: (node) => init(node, describedCluster({ keyAlgorithm: 'rsa-2048' })),
    },
    {
      id: 'six',
      work: 'init, 3 + 3 nodes, ECDSA',
      runs: 21,
      peerName: 'kubeadm',
      target: 2,
      peer: () => kubeadmCluster({ controlPlanes: 3, workers: 3, algorithm: 'ECDSA-P256' }),
      ours: (node) => init(node, describedCluster({ controlPlanes: 3, workers: 3 })),
    },
    {
      id: 'large',
      work: `init, ${workers} workers`,
      peerName: 'cfssl gencert',
      target: 8,
      peer: () => cfssl(`cfssl gencert ${SIGNER} csr.json | cfssljson -bare {}`),
      ours: (node) => init(node, large(), largePki),
    },
    {
      id: 'library',
      work: `library, ${certificates} pairs`,
      runs: 7,
      peerName: 'cfssl serve',
      target: 1,
      peer: (node) =>
        Number(timed(node, [script('cfssl-client.js'), `${certificates}`], cfsslFolder()).stdout),
      ours(node) {
        const dir = cfsslFolder();
        const run = timedWithMemory(node, [script('library-client.js'), `${certificates}`], dir);
        const written = fs.readdirSync(join(dir, 'out')).filter((name) => name !== '.gitignore');
        check(written.length === 2 * certificates, 'two files a pair');
        checkChain(join(dir, 'ca.pem'), join(dir, `out/${certificates - 1}.crt`));
        return run;
      },
    },
    {
      id: 'status',
      work: 'status',
      peerName: 'cfssl certinfo',
      target: 8,
      peer: () => cfssl('cfssl certinfo -cert leaf.pem > {}.json'),
      ours: (node) => checked(largePki(node, 'status', cluster(node)), /valid/),
    },
    {
      id: 'noop',
      work: 'apply, nothing to do',
      peerName: 'our init',
      target: 3,
      peer: (node) => init(node, large(), largePki).ms,
      ours: (node) => checked(largePki(node, 'apply', cluster(node)), /No file to change/),
    },
    {
      id: 'one-more',
      work: 'apply, one node more',
      peerName: 'our init',
      target: 3,
      peer: (node) => init(node, large(), largePki).ms,
      ours(node) {
        fs.appendFileSync(join(cluster(node), 'cluster.yaml'), `  - { name: added-${added++} }\n`);
        return checked(largePki(node, 'apply', cluster(node)), /Changed 5 files/);
      },
    },
    {
      id: 'doctor',
      work: 'doctor',
      ours: (node) => checked(largePki(node, 'doctor --json', cluster(node)), /"findings"/),
    },
    {
      id: 'renew',
      work: 'renew --all',
      peerName: 'cfssl sign',
      target: 8,
      peer: () => cfssl(`cfssl sign ${SIGNER} leaf.csr | cfssljson -bare {}`),
      ours(node) {
        const leaf = join(cluster(node), 'nodes/worker-0/pki/kubelet.crt');
        const before = fs.readFileSync(leaf);
        const run = largePki(node, 'renew --all', cluster(node));
        check(!before.equals(fs.readFileSync(leaf)), 'a renewed certificate');
        checkChain(join(cluster(node), 'ca/ca.crt'), leaf);
        return run;
      },
    },
    {
      id: 'rotate',
      work: 'rotate ca, all three stages',
      runs: 1,
      ours(node) {
        const stages = ['start', 'switch', 'finish'].map((stage) =>
          largePki(node, `rotate ca ${stage}`, cluster(node)),
        );
        checkChain(
          join(cluster(node), 'ca/ca.crt'),
          join(cluster(node), 'nodes/worker-0/pki/kubelet.crt'),
        );
        return {
          ms: stages.reduce((sum, { ms }) => sum + ms, 0),
          mb: Math.max(...stages.map(({ mb }) => mb)),
        };
      },
    },
    {
      id: 'merge',
      work: `kubeconfig merge, ${contexts} contexts`,
      runs: 7,
      peerName: 'kubectl',
      peer: () =>
        timed(
          'sh',
          ['-c', 'KUBECONFIG=a:b "$0" config view --flatten > c', findProgram('kubectl')],
          twoKubeconfigs(),
        ).ms,
      ours(node) {
        const dir = twoKubeconfigs();
        const run = largePki(node, 'kubeconfig merge b --kubeconfig a', dir);
        check(
          fs.readFileSync(join(dir, 'a'), 'utf8').match(/context:/g).length >= contexts,
          'every context',
        );
        return run;
      },
    },
    {
      id: 'can-i',
      work: `can-i, ${bindings} bindings`,
      runs: 7,
      ours: (node) =>
        checked(
          largePki(
            node,
            'can-i get pods -n ns-7 --as user-7 --policy rbac.yaml',
            folder({ 'rbac.yaml': policyOf(bindings) }),
          ),
          /^yes/,
        ),
    },
    {
      id: 'inspect',
      work: 'inspect, one certificate',
      runs: 21,
      peerName: 'bare Node',
      target: 1 / 3,
      peer: bareNode,
      ours: (node) => checked(pki(node, 'inspect leaf.pem', cfsslFolder()), /system:node:worker/),
    },
    {
      id: 'help',
      work: '--help',
      runs: 21,
      peerName: 'bare Node',
      target: 1 / 3,
      peer: bareNode,
      ours: (node) => checked(pki(node, '--help'), /Commands:/),
    },
  ];
}
