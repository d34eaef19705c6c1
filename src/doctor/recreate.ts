import type { InventoryFile, Use } from '../inventory/model.ts';
import { shellLine } from '../support/command-line.ts';
import { operand } from './fixes.ts';
import type { Fix } from './rule.ts';

/** The roles that kubeadm has a phase for, under the same names. */
const KUBEADM_PHASES: Record<string, RegExp> = {
  certs: /^(apiserver|etcd-|front-proxy-client)/,
  kubeconfig: /^(controller-manager|scheduler)$/,
};

/** How to make again a file that is missing or damaged, judging by what names it. */
export function recreateFix(uses: readonly Use[], file?: InventoryFile): Fix | undefined {
  return uses.map((use) => extractPublicKeyFix(use, file) ?? kubeadmFix(use)).find(Boolean);
}

function extractPublicKeyFix(use: Use, file: InventoryFile | undefined): Fix | undefined {
  const { purpose, component } = use;
  const signer = component?.uses.find((each) => each.purpose === 'token-signing')?.container;
  if (purpose !== 'token-verifying' || !signer?.keys[0]?.key.load()) return undefined;
  // Only an empty or absent sa.pub is sure to have held that key and no other.
  const isSole = component!.flags.get(use.flag)!.length === 1;
  if (!isSole || !use.written!.endsWith('.pub') || file?.bytes.length) return undefined;
  const out = operand(file ?? { path: use.path! });
  return {
    run: shellLine(['openssl', 'pkey', '-pubout', '-in', operand(signer.file), '-out', out]),
    restart: [component!],
  };
}

/** Another node's copy would not do: it has that node's names. */
function kubeadmFix({ role = 'user', purpose, component }: Use): Fix | undefined {
  const phase = purpose === 'kubeconfig' ? 'kubeconfig' : 'certs';
  if (component?.runBy !== 'static-pod' || purpose === 'key') return undefined;
  if (!KUBEADM_PHASES[phase]!.test(role)) return undefined;
  const leftovers = phase === 'certs' ? 'it and its key' : 'it';
  return `restore it from a backup; or, under kubeadm, move ${leftovers} away and run kubeadm init phase ${phase} ${role} with the cluster's --config`;
}
