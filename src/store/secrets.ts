import { unlessDamaged } from '../support/errors.ts';
import { readPrivateKey } from '../x509/keys.ts';

const PEM_KEY = /BEGIN [A-Z ]{0,20}PRIVATE KEY-----[^]{0,20000}?-----END/g;
/** A kubeconfig's credentials and plugin variables, a Secret's data, and an encryption key. */
const SECRET_FIELD = /(?:key-data|\.key|token|secret|password|value)["']?\s*:\s*(?:[>|]-?\s+)?\S+/g;
/** The first of at least three columns, as in token.csv. */
const CSV_TOKEN = /^[^\s,#{[=]+=*"?(?=,[^,\n]*,)/gm;
/** Text in base64 that starts with PEM's dashes. */
const ENCODED_PEM = /LS0tLS1[A-Za-z0-9+/\s]+/g;
const DER_SEQUENCE = 0x30;

/** Whether `after` holds a private key, a token or a password that `before` does not. */
export function gainsSecret(before: Buffer | undefined, after: Buffer): boolean {
  const secrets = findSecrets(after);
  if (secrets.length === 0) return false;
  const known = new Set(before && findSecrets(before));
  return secrets.some((secret) => !known.has(secret));
}

function findSecrets(content: Buffer): string[] {
  if (content[0] === DER_SEQUENCE && unlessDamaged(() => readPrivateKey(content)))
    return [content.toString('hex')];
  // Without its zero bytes, UTF-16 matches too.
  const text = content.toString('latin1').replaceAll('\0', '');
  const decoded = (text.match(ENCODED_PEM) ?? []).map((pem) => Buffer.from(pem, 'base64'));
  return [
    ...[PEM_KEY, SECRET_FIELD, CSV_TOKEN].flatMap((pattern) => text.match(pattern) ?? []),
    ...decoded.flatMap((pem) => pem.toString('latin1').match(PEM_KEY) ?? []),
  ];
}
