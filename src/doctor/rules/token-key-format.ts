import type { Block } from '../../inventory/scan/blocks.ts';
import { shellLine } from '../../support/command-line.ts';
import { algorithmOf } from '../../x509/keys.ts';
import { rotate, operand } from '../fixes.ts';
import type { Rule } from '../rule.ts';
import { settingOf } from '../words.ts';

export const tokenKeyFormat: Rule = {
  id: 'token-key-format',
  reason: 'The API server does not start with a service-account key that it cannot parse or use.',
  defers: true,
  *check(context) {
    for (const use of context.inventory.uses) {
      const { purpose, holder, component, flag, written } = use;
      if (!holder || !purpose.startsWith('token-')) continue;
      const { file, blocks, keys } = holder;
      if (
        purpose === 'token-signing' &&
        keys[0]?.key.load()?.object.asymmetricKeyType === 'ed25519'
      ) {
        yield {
          severity: 'error',
          at: file,
          message: 'is an Ed25519 key, but service-account tokens are signed with RSA or ECDSA',
          fix: rotate(context, 'sa'),
        };
      }
      const skipped = blocks.map(skippedAs);
      if (purpose !== 'token-verifying' || skipped.length === 0 || !skipped.every(Boolean))
        continue;
      const read = keys[0] ? ['pkey'] : ['rsa', '-RSAPublicKey_in'];
      const path = operand(file);
      yield {
        severity: 'error',
        at: file,
        message: `holds ${skipped[0]}, which ${settingOf(use)} passes over`,
        fix: {
          run: shellLine(['openssl', ...read, '-pubout', '-in', path, '-out', `${path}.pub`]),
          next: `in ${component!.source?.path ?? 'its flags'}, set --${flag}=${written}.pub`,
        },
      };
    }
  },
};

function skippedAs(block: Block): string | undefined {
  if (block.label === 'RSA PUBLIC KEY') return 'an "RSA PUBLIC KEY" block';
  const key = block.kind === 'private-key' && block.key.format === 'pkcs8' && block.key.load();
  return key && algorithmOf(key.publicKey).startsWith('ecdsa') ? 'an EC key in PKCS#8' : undefined;
}
