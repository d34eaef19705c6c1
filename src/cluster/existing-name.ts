import { parseKubeconfig } from '../kubeconfig/read.ts';
import { PkiError } from '../support/errors.ts';
import type { Draft } from './draft.ts';
import { userFile } from './layout.ts';

/** The cluster's name as the administrator's kubeconfig has it, for a folder that lost `.pki`. */
export function readExistingClusterName(draft: Draft): string | undefined {
  const path = userFile('admin');
  try {
    const bytes = draft.read(path);
    const { users = [] } = bytes ? parseKubeconfig(bytes, path).data : {};
    return users.map(({ name }) => /^admin@(.+)/s.exec(name)?.[1]).find(Boolean);
  } catch (error) {
    // A damaged kubeconfig is no error here, because `apply` replaces it.
    if (error instanceof PkiError) return undefined;
    throw error;
  }
}
