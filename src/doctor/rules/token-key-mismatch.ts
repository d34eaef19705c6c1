import { dirname } from 'node:path';
import type { Holder } from '../../inventory/model.ts';
import { publicKeysIn, tokenKeys } from '../../inventory/pairing.ts';
import { groupBy, unique } from '../../support/collections.ts';
import { shellLine } from '../../support/command-line.ts';
import { applyFor, changing, editFlags, operand } from '../fixes.ts';
import type { Rule } from '../rule.ts';

export const tokenKeyMismatch: Rule = {
  id: 'token-key-mismatch',
  reason: 'Every pod gets 401 if the API server cannot verify the tokens that the cluster signs.',
  defers: true,
  *check(context) {
    const keys = tokenKeys(context.inventory);
    const nodeOrFolder = ({ file }: Holder): unknown => file.node ?? dirname(file.names[0]!);
    const verifiers = groupBy(unique(keys.flatMap(({ verifies }) => verifies)), nodeOrFolder);
    for (const { publicKey, signs } of keys) {
      for (const signer of signs) {
        const holders = verifiers.get(nodeOrFolder(signer)) ?? [];
        if (holders.length === 0 || holders.some(({ file }) => context.blamed.has(file))) continue;
        if (holders.flatMap(publicKeysIn).some((key) => key.equals(publicKey))) continue;
        const { file, blocks, uses } = holders[0]!;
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
            applyFor(context, file) ??
            applyFor(context, signer.file) ??
            (isPublic
              ? changing(file, `${extract} >> ${shellLine([operand(file)])}`)
              : server?.source
                ? editFlags(server, add)
                : `give the API server that key too: ${add}`),
        };
      }
    }
  },
};
