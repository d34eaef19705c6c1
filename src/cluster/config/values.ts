import ipaddr from 'ipaddr.js';
import { PkiError } from '../../support/errors.ts';
import {
  isAcceptedAlgorithm,
  readKeyAlgorithm,
  publicKeyObject,
  exportPublicKey,
} from '../../x509/keys.ts';
import { canonicalAddress, parseSan } from '../../x509/san.ts';
import { API_PORT } from '../../kubernetes/ports.ts';

// Parsers for single values of cluster.yaml. Each returns the value in its canonical form.

const configError = (message: string, hint?: string): PkiError =>
  new PkiError('INVALID_CONFIG', message, { hint });
const SUBDOMAIN = /^[a-z0-9]([a-z0-9-]*[a-z0-9])?(\.[a-z0-9]([a-z0-9-]*[a-z0-9])?)*$/;

export const isObjectName = (text: string): boolean => text.length <= 253 && SUBDOMAIN.test(text);
export const isLabel = (text: string): boolean =>
  text.length <= 63 && !text.includes('.') && SUBDOMAIN.test(text);

/** Lowercased, as the kubelet does with its host name. */
export function parseDomainName(text: string): string {
  const name = text.trim().toLowerCase().replace(/\.$/, '');
  if (isObjectName(name)) return parseSan(name).value;
  throw configError(
    `"${text}" is not a valid name`,
    'use letters, digits, "-" and ".", as in a host name',
  );
}

/** An IP address or a host name that can be connected to. */
export function parseAddress(text: string): string {
  const { type, value } = parseSan(text);
  if (type === 'ip' || (type === 'dns' && !value.startsWith('*'))) return value;
  throw configError(`"${text}" is not a host name or an IP address`);
}

export function parseUserName(text: string): string {
  if (/(^|[/\\])\.\.?([/\\]|$)|^\//.test(text))
    throw configError(`"${text}" is a path, not a name`);
  return parseGroupName(text);
}

export function parseGroupName(text: string): string {
  if (text.trim() === '') throw configError('is empty');
  if (/[\p{Cc}\p{Surrogate}]/u.test(text)) throw configError(`"${text}" holds a control character`);
  return text;
}

/** The name of most Kubernetes objects. */
export function parseObjectName(text: string): string {
  if (isObjectName(text)) return text;
  throw configError(`"${text}" is not a valid name`, 'use lowercase letters, digits, "-" and "."');
}

/** The name of a namespace or a Service. */
export function parseLabel(text: string): string {
  if (isLabel(text)) return text;
  throw configError(
    `"${text}" is not a valid name`,
    'use up to 63 lowercase letters, digits and "-"',
  );
}

export function parseRoleName(text: string): string {
  if (/[/%]|^\.\.?$/.test(text))
    throw configError(`"${text}" is not a role's name`, 'leave out "/" and "%"');
  return parseGroupName(text);
}

/** `NAMESPACE:NAME` as kubectl takes it, `NAMESPACE/NAME`, or the account's user name. */
export function parseServiceAccount(text: string): { namespace: string; name: string } {
  const [, namespace, name] = /^(?:system:serviceaccount:)?([^:/]+)[:/]([^:/]+)$/.exec(text) ?? [];
  if (!namespace)
    throw configError(`"${text}" is not a service account`, 'write it as NAMESPACE:NAME');
  return { namespace: parseLabel(namespace), name: parseObjectName(name!) };
}

/**
 * The URL is kept as typed, since issuers are compared exactly. The error does not quote it,
 * because it may contain a password.
 */
export function parseHttpsUrl(text: string): string {
  if (/^https:\/\/[^\s@?#/][^\s@?#]*$/.test(text) && URL.canParse(text)) {
    endpointHost(text);
    return text;
  }
  throw configError('must be an https:// URL with no user, query or fragment');
}

/** A SubjectPublicKeyInfo, from PEM or the base64 inside it. */
export function parsePublicKey(text: string): Buffer {
  const der = Buffer.from(text.replace(/-----(BEGIN|END) PUBLIC KEY-----/g, ''), 'base64');
  let publicKey: Buffer;
  try {
    publicKey = exportPublicKey(publicKeyObject(der));
  } catch {
    throw configError('is not a public key', 'print it with: openssl pkey -in KEY -pubout');
  }
  const algorithm = readKeyAlgorithm(publicKey);
  if (!isAcceptedAlgorithm(algorithm))
    throw configError(`the ${algorithm} key is too weak or unsupported`);
  return publicKey;
}

export function parseCidr(text: string): string {
  const [, typed = '', prefix] = /^(.*)\/(\d{1,3})$/.exec(text.trim()) ?? [];
  const address = canonicalAddress(typed);
  // A range needs room for the API server's own address.
  if (address && Number(prefix) < (address.includes(':') ? 128 : 32))
    return `${address}/${Number(prefix)}`;
  throw configError(
    `"${text}" is not a CIDR range`,
    'write it as 10.96.0.0/12 or fd00:10:96::/112',
  );
}

/** The first address of a range, which the `kubernetes` service gets. */
export function firstAddress(cidr: string): string {
  const family = cidr.includes(':') ? ipaddr.IPv6 : ipaddr.IPv4;
  const bytes = family.networkAddressFromCIDR(cidr).toByteArray();
  return ipaddr.fromByteArray(bytes.with(-1, bytes.at(-1)! + 1)).toString();
}

export function httpsUrl(host: string, port: number | string): string {
  return `https://${host.includes(':') ? `[${host}]` : host}:${port}`;
}

/** An https URL; or as kubeadm takes it, a host with a port that defaults to 6443. */
export function parseEndpoint(text: string): string {
  const address = canonicalAddress(text.trim());
  if (address) return httpsUrl(address, API_PORT);
  const [, scheme, host, port] =
    /^(https:\/\/)?(\[.*\]|[^:/@]+)(?::(\d+))?\/?$/i.exec(text.trim()) ?? [];
  if (host === undefined || Number(port) < 1 || Number(port) > 65535) {
    throw configError(
      `"${text}" is not an https endpoint`,
      'write it as https://api.example.com:6443',
    );
  }
  return httpsUrl(parseAddress(host), Number(port ?? (scheme ? 443 : API_PORT)));
}

export const endpointHost = (endpoint: string): string => parseAddress(new URL(endpoint).hostname);
