import { dirname } from 'node:path';
import type { PemContainer } from '../../inventory/model.ts';
import { publicKeysIn, tokenKeys } from '../../inventory/pairing.ts';
import { groupBy, unique } from '../../support/collections.ts';
import { shellLine } from '../../support/command-line.ts';
import { applyFixForFile, commandWithRestart, operand } from '../fixes.ts';
import type { Rule } from '../rule.ts';
import { editFlags } from '../setting-fixes.ts';

export const tokenKeyMismatch: Rule = {
  id: 'token-key-mismatch',
  reason: 'Every pod gets 401 if the API server cannot verify the tokens that the cluster signs.',
  skipsFilesWithErrors: true,
  *check(context) {
    const keys = tokenKeys(context.inventory);
    const nodeOrFolder = ({ file }: PemContainer): unknown => file.node ?? dirname(file.names[0]!);
    const verifiers = groupBy(unique(keys.flatMap(({ verifies }) => verifies)), nodeOrFolder);
    for (const { publicKey, signs } of keys) {
      for (const signer of signs) {
        const containers = verifiers.get(nodeOrFolder(signer)) ?? [];
        if (
          containers.length === 0 ||
          containers.some(({ file }) => context.filesWithErrors.has(file))
        )
          continue;
        if (containers.flatMap(publicKeysIn).some((key) => key.equals(publicKey))) continue;
        const { file, blocks, uses } = containers[0]!;
        const server = uses.find(({ purpose }) => purpose === 'token-verifying')?.component;
        const isPublic = blocks.every(({ kind }) => kind === 'public-key');
        const extract = shellLine(['openssl', 'pkey', '-pubout', '-in', operand(signer.file)]);
        const add = `add --service-account-key-file=${signer.uses[0]?.written ?? signer.file.path}`;
        yield {
          severity: 'error',
          at: file,
          affects: [signer.file],
          message: `lacks the public key of ${signer.file.path}, which signs service-account tokens`,
          fix:
            applyFixForFile(context, file) ??
            applyFixForFile(context, signer.file) ??
            (isPublic
              ? commandWithRestart(file, `${extract} >> ${shellLine([operand(file)])}`)
              : server?.source
                ? editFlags(server, add, 'service-account-key-file')
                : `give the API server that key too: ${add}`),
        };
      }
    }
  },
};
