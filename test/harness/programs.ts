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

/** The path of a real program. */
export function program(name) {
  const path = findProgram(name);
  if (!path) throw new Error(`missing program ${howToGet([name])}`);
  return path;
}

/** `describe` for tests that run real programs: skipped without them, except in CI. */
export function describeWith(names, title, body) {
  const missing = names.filter((name) => !findProgram(name));
  if (missing.length === 0) return describe(title, body);
  if (process.env.CI) throw new Error(`missing programs: ${howToGet(missing).join('; ')}`);
  return describe.skip(`${title} (needs ${missing.join(', ')})`, body);
}
