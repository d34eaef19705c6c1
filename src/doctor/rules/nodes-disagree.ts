import { tokenKeys } from '../../inventory/pairing.ts';
import type { ClusterNode, InventoryFile } from '../../inventory/model.ts';
import { groupBy } from '../../support/collections.ts';
import { shellLine } from '../../support/command-line.ts';
import { applyFixForFile, commandWithRestart, operand } from '../fixes.ts';
import type { Fault, Rule } from '../rule.ts';
import { findClusterFolder, type DoctorContext } from '../context.ts';
import { trustFaults } from '../trust.ts';

export const nodesDisagree: Rule = {
  id: 'nodes-disagree',
  reason: 'All nodes need the same CAs, and all control planes the same service-account key.',
  *check(context) {
    const { nodesWithOtherCAs } = trustFaults(context);
    for (const [node, pairs] of nodesWithOtherCAs) {
      const { own, reference } = pairs[0]!;
      const others = pairs.slice(1).map((pair) => `; so does ${pair.own.container.file.path}`);
      yield {
        severity: 'error',
        at: own.container.file,
        affects: node.files,
        message: `holds another CA than ${reference.container.file.path}, and the node's certificates come from it${others.join('')}`,
        fix:
          applyFixForFile(context, own.container.file) ??
          `if both are one cluster, give this node the CAs and service-account key of ${reference.node!.name} and issue its certificates anew; if not, examine each by itself`,
      };
    }
    yield* differingTokenKeys(context, new Set(nodesWithOtherCAs.keys()));
  },
};

/** A signing key that its own node accepts, and another node does not. */
function* differingTokenKeys(
  context: DoctorContext,
  nodesWithOtherCAs: Set<ClusterNode>,
): Iterable<Fault> {
  const keys = tokenKeys(context.inventory).toSorted((a, b) => b.signs.length - a.signs.length);
  const clusterFolder = (file: InventoryFile): unknown => findClusterFolder(context, file);
  const uses = keys.flatMap((key) => key.signs.map(({ file }) => ({ key, file })));
  for (const [cluster, signers] of groupBy(uses, ({ file }) => clusterFolder(file))) {
    const onNodes = signers.filter(({ file }) => file.node && !nodesWithOtherCAs.has(file.node));
    const [reference] = onNodes;
    const accepts = (node: ClusterNode | undefined, { key }: (typeof uses)[number]): boolean =>
      key.verifies.some(({ file }) => file.node === node && clusterFolder(file) === cluster);
    for (const signer of onNodes) {
      const [{ node }, theirs] = [signer.file, reference!.file];
      const agree = accepts(theirs.node, signer) && accepts(node, reference!);
      if (signer.key === reference!.key || node === theirs.node) continue;
      if (agree || !accepts(node, signer) || !accepts(theirs.node, reference!)) continue;
      const publicFile = ({ key, file }: typeof signer): InventoryFile =>
        key.verifies.find((container) => container.file.node === file.node)!.file;
      const copies = [
        ['cp', operand(theirs), operand(signer.file)],
        ['cp', operand(publicFile(reference!)), operand(publicFile(signer))],
      ];
      // A key that is also a CA's or a server's cannot be replaced by a copy.
      const isShared = signer.file.uses.some(({ purpose }) => purpose === 'key');
      yield {
        severity: 'error',
        at: signer.file,
        affects: [publicFile(signer)],
        kind: 'service accounts',
        message: `is another service-account key than ${theirs.path}, so a token fails on one of the two nodes`,
        fix:
          applyFixForFile(context, signer.file) ??
          (isShared
            ? 'give every API server both public keys, with --service-account-key-file'
            : commandWithRestart(signer.file, shellLine(...copies))),
      };
    }
  }
}
