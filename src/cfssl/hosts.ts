import { PkiError } from '../support/errors.ts';
import { parseSan, type San } from '../x509/san.ts';
import type { Warn } from './call.ts';

const GO_ORDER: readonly San['type'][] = ['dns', 'email', 'ip', 'uri'];
const URI_PATTERN = /^[a-z][a-z0-9+.-]*:[!-~]+$/i;

/**
 * Converts cfssl's hosts to SANs. Invalid ones are skipped: no client could match them, and Go may
 * refuse them.
 */
export function hostSans(hosts: readonly string[], warn: Warn): San[] {
  const sans = new Map<string, San>();
  for (const host of hosts) {
    const san = hostSan(host, warn);
    if (san && sans.has(san.value)) warn(`the host "${host}" is repeated; it is written once`);
    if (san) sans.set(san.value, san);
  }
  return GO_ORDER.flatMap((type) => [...sans.values()].filter((san) => san.type === type));
}

function hostSan(host: string, warn: Warn): San | undefined {
  const typed = host.trim();
  if (typed === '') return void warn('an empty host is left out');
  try {
    const san = parseSan(typed);
    if (san.type !== 'dns') return san;
    if (san.value === typed.toLowerCase()) return { type: 'dns', value: typed };
    warn(`the host "${host}" is written as "${san.value}"`);
    return san;
  } catch (error) {
    if (!(error instanceof PkiError)) throw error;
    if (!URI_PATTERN.test(typed)) return void warn(`${error.message}; it is left out`);
    warn(`the host "${host}" is written as a URI, which matches no server's name`);
    return { type: 'uri', value: typed };
  }
}

/** Checks a request's SANs by the same rules as `hostSans`. */
export function requestedSans(sans: readonly San[], warn: Warn): San[] {
  const checked = sans.flatMap((san) => {
    if (san.type === 'other') warn('a SAN of an unknown kind is left out');
    if (san.type !== 'dns') return [san];
    // A DNS name that looks like an IP address stays a DNS name: profiles allow the two separately.
    const name = hostSan(san.value, warn);
    return name ? [{ type: san.type, value: name.value }] : [];
  });
  return GO_ORDER.flatMap((type) => checked.filter((san) => san.type === type));
}
