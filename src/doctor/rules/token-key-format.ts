import type { Block } from '../../inventory/scan/blocks.ts';
import { shellLine } from '../../support/command-line.ts';
import { readKeyAlgorithm } from '../../x509/keys.ts';
import { rotateFix, operand } from '../fixes.ts';
import type { Rule } from '../rule.ts';
import { settingLabel } from '../labels.ts';

export const tokenKeyFormat: Rule = {
  id: 'token-key-format',
  reason: 'The API server does not start with a service-account key that it cannot parse or use.',
  skipsFilesWithErrors: true,
  *check(context) {
    for (const use of context.inventory.uses) {
      const { purpose, container, component, flag, written } = use;
      if (!container || !purpose.startsWith('token-')) continue;
      const { file, blocks, keys } = container;
      if (
        purpose === 'token-signing' &&
        keys[0]?.key.load()?.object.asymmetricKeyType === 'ed25519'
      ) {
        yield {
          severity: 'error',
          at: file,
          message: 'is an Ed25519 key, but service-account tokens are signed with RSA or ECDSA',
          fix: rotateFix(context, 'sa'),
        };
      }
      const skipped = blocks.map(describeUnsupportedBlock);
      if (purpose !== 'token-verifying' || skipped.length === 0 || !skipped.every(Boolean))
        continue;
      const read = keys[0] ? ['pkey'] : ['rsa', '-RSAPublicKey_in'];
      const path = operand(file);
      yield {
        severity: 'error',
        at: file,
        message: `holds ${skipped[0]}, which ${settingLabel(use)} passes over`,
        fix: {
          run: shellLine(['openssl', ...read, '-pubout', '-in', path, '-out', `${path}.pub`]),
          next: `in ${component!.source?.path ?? 'its flags'}, set --${flag}=${written}.pub`,
        },
      };
    }
  },
};

function describeUnsupportedBlock(block: Block): string | undefined {
  if (block.label === 'RSA PUBLIC KEY') return 'an "RSA PUBLIC KEY" block';
  const key = block.kind === 'private-key' && block.key.format === 'pkcs8' && block.key.load();
  return key && readKeyAlgorithm(key.publicKey).startsWith('ecdsa')
    ? 'an EC key in PKCS#8'
    : undefined;
}
