import { isIP } from 'node:net';
import ipaddr from 'ipaddr.js';
import { memoized } from '../support/memoized.ts';
import type { Certificate } from './certificate.ts';
import { Element, TAG, unlessMalformed } from './der.ts';
import { EXTENSION } from './extensions.ts';
import { type San, sanTypeForTag } from './san.ts';

// Checks name constraints as Go does: every name must pass. Some other validators need only one to
// pass.

/** For an address, `base` is the network followed by its mask. Otherwise it is text. */
interface Subtree {
  type: San['type'];
  base: Buffer;
}

interface NameConstraints {
  permitted: Subtree[];
  excluded: Subtree[];
  /** Whether it also constrains names that Go does not check, such as subjects. */
  hasOtherKinds: boolean;
}

/** Throws a plain `Error` for constraints that Go's parser refuses. */
export const readNameConstraints = memoized((ca: Certificate): NameConstraints | undefined => {
  const extension = ca.extensions.find(({ oid }) => oid === EXTENSION.nameConstraints);
  if (!extension) return undefined;
  const lists = new Element(extension.value).children();
  const read = (field: number): Subtree[] =>
    (lists.find(({ tag }) => tag === TAG.explicit + field)?.children() ?? [])
      .flatMap((subtree) => subtree.children()[0] ?? [])
      .map(({ tag, content }) => ({ type: sanTypeForTag(tag), base: content }));
  const [permitted, excluded] = [read(0), read(1)];
  const all = [...permitted, ...excluded];
  if (all.length === 0 || !all.every(isWellFormed))
    throw new Error('its name constraints are malformed');
  return { permitted, excluded, hasOtherKinds: all.some(({ type }) => type === 'other') };
});

function isWellFormed({ type, base }: Subtree): boolean {
  if (type === 'other') return true;
  if (type === 'ip') {
    const mask = [...base.subarray(base.length / 2)];
    const isWhole = base.length === 8 || base.length === 32;
    return isWhole && ipaddr.fromByteArray(mask).prefixLengthFromSubnetMask() !== null;
  }
  const text = base.toString('latin1');
  if (type === 'email' && text.includes('@')) return parseMailbox(text) !== undefined;
  return isValidDomain(text.replace(/^\.(?=.)/, '')) && !(type === 'uri' && isIP(text));
}

/** The first of `names` that `ca` may not certify. */
export function forbiddenName(ca: Certificate, names: readonly San[]): San | undefined {
  const constraints = unlessMalformed(() => readNameConstraints(ca));
  if (!constraints) return undefined;
  const { permitted, excluded } = constraints;
  return names.find((name) => {
    if (name.type === 'other') return false;
    const isSameKind = ({ type }: Subtree): boolean => type === name.type;
    const [allowed, forbidden] = [permitted.filter(isSameKind), excluded.filter(isSameKind)];
    if (!isComparable(name, allowed.length + forbidden.length > 0)) return true;
    return (
      forbidden.some(({ base }) => isWithin(name, base, 'excluded')) ||
      (allowed.length > 0 && !allowed.some(({ base }) => isWithin(name, base, 'permitted')))
    );
  });
}

/** Go refuses a name that it cannot compare; a URI only if URIs are constrained. */
function isComparable({ type, value }: San, isKindConstrained: boolean): boolean {
  if (type === 'dns') return isValidDomain(value);
  if (type === 'email') return parseMailbox(value) !== undefined;
  if (type !== 'uri' || !isKindConstrained) return true;
  const host = uriHost(value);
  return !!host && !host.startsWith('[') && !isIP(host);
}

type ConstraintList = 'permitted' | 'excluded';

function isWithin({ type, value }: San, base: Buffer, list: ConstraintList): boolean {
  if (type === 'ip') {
    const address = ipaddr.parse(value).toByteArray();
    return (
      base.length === 2 * address.length &&
      address.every((byte, i) => !((byte ^ base[i]!) & base[address.length + i]!))
    );
  }
  const constraint = base.toString('latin1');
  if (type !== 'email')
    return isInDomain(type === 'uri' ? uriHost(value)! : value, constraint, list);
  const [mailbox, only] = [parseMailbox(value)!, parseMailbox(constraint)];
  return only
    ? mailbox.local === only.local && mailbox.domain === only.domain
    : isInDomain(mailbox.domain, constraint, list);
}

/** A constraint covers its domain and all below it; with a leading dot, only those below. */
function isInDomain(host: string, constraint: string, list: ConstraintList): boolean {
  if (constraint === '') return true;
  const labels = (domain: string): string[] => domain.toLowerCase().split('.').reverse();
  const [own, wanted] = [labels(host), labels(constraint.replace(/^\./, ''))];
  if (own.length < wanted.length + (constraint.startsWith('.') ? 1 : 0)) return false;
  // A wildcard could stand for an excluded host, so Go leaves the constraint's first label out.
  if (list === 'excluded' && host.startsWith('*') && own.length > 1) wanted.pop();
  return wanted.every((label, i) => label === own[i]);
}

/** No empty label, and only visible ASCII. Go lets the empty name pass. */
export const isValidDomain = (domain: string): boolean =>
  domain === '' || domain.split('.').every((label) => /^[!-~]+$/.test(label));

const MAILBOX = /^(?:"((?:[^"\\]|\\.)*)"|((?:[\w!#$%&'*+/=?^`{|}~.-]|\\.)+))@(.*)$/;

function parseMailbox(text: string): { local: string; domain: string } | undefined {
  const [, quoted, plain = '', domain] = MAILBOX.exec(text) ?? [];
  if (domain === undefined || !isValidDomain(domain) || /^\.|\.\.|\.$/.test(plain))
    return undefined;
  return { local: (quoted ?? plain).replace(/\\(.)/g, '$1'), domain: domain.toLowerCase() };
}

/**
 * A URI's host without its port: empty if it has none, `undefined` if Go cannot parse the URI.
 * The URL class will not do, since it rewrites hosts and mends what Go refuses.
 */
export function uriHost(uri: string): string | undefined {
  const [, scheme, authority, path = ''] = /^([a-z][a-z0-9+.-]*:)?(?:\/\/([^/?#]*))?([^?#]*)/i.exec(
    uri,
  )!;
  if (/\p{Cc}/u.test(uri) || (!scheme && /^[^/]*:/.test(path))) return undefined;
  const isOpaque = scheme && !path.startsWith('/');
  if (!isOpaque && /%(?![0-9a-f]{2})/i.test(path)) return undefined;
  const hostAndPort = authority?.split('@').at(-1) ?? '';
  return /^(\[[^\]]+\]|[\w.~!$&'()*+,;=<>"-]*)(:\d*)?$/.exec(hostAndPort)?.[1];
}
