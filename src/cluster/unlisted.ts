import { memoized } from '../support/memoized.ts';
import type { ClusterConfig } from './config/config.ts';
import { BUILT_IN_USERS, splitNodeFile, userFile } from './layout.ts';

/**
 * Returns a function for paths in a cluster folder. If one belongs to a node or a user that
 * cluster.yaml does not list, it gives the node's folder or the user's kubeconfig.
 */
export const unlistedHolderFinder = memoized(
  (config: ClusterConfig): ((path: string) => string | undefined) => {
    const nodes = new Set(config.nodes.map(({ name }) => name));
    const names = [...BUILT_IN_USERS, ...config.users.map(({ name }) => name)];
    const users = new Set(names.map(userFile));
    return (path) => {
      const node = splitNodeFile(path)?.node;
      if (node) return nodes.has(node) ? undefined : `nodes/${node}`;
      return /^users\/.*\.conf$/.test(path) && !users.has(path) ? path : undefined;
    };
  },
);
