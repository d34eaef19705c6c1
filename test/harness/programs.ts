import { describe } from 'vitest';
import { findProgram, howToGet } from '../../scripts/programs.js';

/** What `startControlPlane` needs, whichever components it starts, and `kubeadmTree`. */
export const KUBERNETES = [
  'etcd',
  'kube-apiserver',
  'kube-controller-manager',
  'kube-scheduler',
  'kubelet',
  'kubeadm',
  'kubectl',
];

function refuseInUnitTier(names) {
  if (process.env.TEST_TIER === 'unit')
    throw new Error(`a test that needs ${names.join(', ')} belongs in a *.real.test.ts file`);
}

/** The path of a real program. */
export function program(name) {
  refuseInUnitTier([name]);
  const path = findProgram(name);
  if (!path) throw new Error(`missing program ${howToGet([name])}`);
  return path;
}

/** `describe` for tests that run real programs: skipped without them, except in CI. */
export function describeWith(names, title, body) {
  refuseInUnitTier(names);
  const missing = names.filter((name) => !findProgram(name));
  if (missing.length === 0) return describe(title, body);
  if (process.env.CI) throw new Error(`missing programs: ${howToGet(missing).join('; ')}`);
  return describe.skip(`${title} (needs ${missing.join(', ')})`, body);
}
