import type { Inventory, RunningComponent } from '../../inventory/model.ts';
import { resolveIdentity } from '../../profiles/identity.ts';
import { Profiles } from '../../profiles/load.ts';
import { suggest } from '../../support/wording.ts';
import { parseTokenFile } from '../../tokens/token-file.ts';
import { kubernetesUser } from '../../x509/name.ts';
import { findTokenFile } from './files.ts';

/** What the new folder takes of a tree's token.csv. No token may start to work because of it. */
export interface AdoptedTokens {
  content?: Buffer;
  /** The tokens with which a node of the new folder could join. */
  bootstrapTokens: string[];
  notes: string[];
}

export function chooseAdoptedTokens(
  inventory: Inventory,
  server: RunningComponent | undefined,
): AdoptedTokens {
  const file = findTokenFile(inventory, server);
  if (!file) return { bootstrapTokens: [], notes: [] };
  const { rows } = parseTokenFile(file.bytes, file.path);
  const { subject } = resolveIdentity(new Profiles().get('bootstrap-kubelet'), {});
  const bootstrapUser = kubernetesUser({ attributes: subject });
  const bootstrapTokens = rows
    .filter(({ user }) => user === bootstrapUser)
    .map(({ token }) => token);
  // The bootstrap token alone does not make `pki flags` name the file.
  if (server || rows.length <= Math.min(bootstrapTokens.length, 1))
    return { content: file.bytes, bootstrapTokens, notes: [] };
  const note = `${file.path} is not taken over, as nothing shows that the API server reads it: if it does, copy it over a control plane's token.csv and run ${suggest('apply')}`;
  return { bootstrapTokens: [], notes: [note] };
}
