import { dirname, join } from 'node:path';
import type {
  CertificateItem,
  CrlItem,
  Item,
  KeyItem,
  KubeconfigItem,
  SecretsFileItem,
} from '../../inspect/items.ts';
import type { CredentialRole } from '../../kubernetes/credentials.ts';
import { pathArgument, pkiCommand } from '../../support/command-line.ts';
import { formatDate } from '../../support/duration.ts';
import { abridge, count } from '../../support/text.ts';
import { allowsUsage } from '../../x509/certificate.ts';
import { styled } from '../terminal.ts';
import {
  type Card,
  expiryFact,
  extensionFacts,
  type Fact,
  identityFacts,
  mastersWarning,
  notYetValidFact,
  type ViewOptions,
} from './facts.ts';

const PURPOSES: Record<CredentialRole, string> = {
  admin: 'an administrator',
  'super-admin': 'an administrator whom no rule restrains',
  apiserver: 'the API server, serving',
  'apiserver-etcd-client': 'the API server, calling etcd',
  'apiserver-kubelet-client': 'the API server, calling kubelets',
  'controller-manager': 'the controller manager, calling the API server',
  'controller-manager-server': 'the controller manager, serving',
  'etcd-healthcheck-client': 'probes, calling etcd',
  'etcd-peer': 'etcd, among its peers',
  'etcd-server': 'etcd, serving',
  'front-proxy-client': 'the front proxy, speaking for any user',
  'kube-proxy': 'kube-proxy, calling the API server',
  'kubelet-client': 'a kubelet, calling the API server',
  'kubelet-server': 'a kubelet, serving',
  scheduler: 'the scheduler, calling the API server',
  'scheduler-server': 'the scheduler, serving',
  server: 'a server',
  user: 'a client',
};

const RUN_BY_LABELS = {
  'static-pod': 'static pod',
  systemd: 'systemd unit',
  'config-file': 'configuration',
  assumed: 'files',
};

export function itemCard(item: Item, { now, verbose }: ViewOptions): Card {
  switch (item.kind) {
    case 'certificate':
      return certificateCard(item, now, verbose);
    case 'private-key':
    case 'public-key':
      return keyCard(item, verbose);
    case 'kubeconfig':
      return kubeconfigCard(item, now);
    case 'token-file':
    case 'password-file':
      return secretsCard(item);
    case 'request':
      return {
        title: 'certificate request',
        facts: [
          ...identityFacts(item),
          ['SANs', item.sans],
          ['Key', item.keyAlgorithm],
          ['Signature', item.signatureValid ? 'valid' : styled('red', 'DOES NOT MATCH its key')],
          ['Subject', verbose && item.subject],
          ...extensionFacts(item),
        ],
      };
    case 'crl': {
      const serials = item.revoked.map(({ serial }) => serial);
      return {
        title: `revocation list of ${count(serials.length, 'certificate')}`,
        facts: [
          ['Issuer', issuerText(item)],
          ['Issued', formatDate(item.thisUpdate)],
          expiryFact(item.nextUpdate, now),
          ['Revoked', verbose ? serials : abridge(serials).split(', ').filter(Boolean)],
          ['Note', 'the API server checks no revocation list'],
        ],
      };
    }
    case 'jwt':
      return {
        title: item.type === 'other' ? 'JWT' : `${item.type} service-account token`,
        facts: [
          ...identityFacts(item),
          ['Subject', !item.user && item.subject],
          ['Bound to', item.boundTo],
          ['Issuer', item.issuer],
          ['Audience', item.audiences],
          notYetValidFact(item.notBefore, now),
          expiryFact(item.notAfter, now),
          [
            'Signature',
            item.verified
              ? `${item.algorithm}, verified with ${item.keyPath}`
              : styled(
                  'yellow',
                  `${item.algorithm}, NOT VERIFIED: no key at hand made it (see --key)`,
                ),
          ],
          ['Key ID', (verbose || !item.verified) && item.keyId],
        ],
      };
    case 'bootstrap-token':
      return {
        title: 'bootstrap token',
        facts: [
          ...identityFacts(item),
          expiryFact(item.notAfter, now),
          ['Refused', item.refusal && styled('red', item.refusal)],
        ],
      };
    case 'secret':
    case 'signing-request':
      return {
        title: `${item.kind === 'secret' ? 'Secret' : 'CertificateSigningRequest'} ${item.name}`,
        facts: Object.entries(item.facts).map(([name, value]) => [
          name[0]!.toUpperCase() + name.slice(1),
          value,
        ]),
      };
    case 'component':
      return {
        title: `${RUN_BY_LABELS[item.runBy]} of ${item.name}`,
        facts: item.files.map(({ flag, path, state }, i) => [
          i ? '' : 'Files',
          state === 'missing' ? styled('red', `--${flag}=${path} (absent)`) : `--${flag}=${path}`,
        ]),
      };
    case 'other':
      return { title: item.description, facts: [] };
  }
}

function certificateCard(item: CertificateItem, now: Date, verbose: boolean): Card {
  const { key, extendedUsages, authorities } = item;
  const purposes = item.isCA
    ? authorities.map((authority) => `the ${authority} CA`)
    : item.roles.map((role) => PURPOSES[role]);
  const isClient = !item.isCA && allowsUsage(item, 'client auth');
  const keyLocation =
    key &&
    {
      present: `in ${key.path}`,
      encrypted: `encrypted in ${key.path}`,
      mismatched: `but ${key.path} holds ANOTHER KEY`,
      unreadable: `but ${key.path} is UNREADABLE`,
    }[key.state];
  const keyText = [item.keyAlgorithm, keyLocation].filter(Boolean).join(', ');
  const details: Fact[] = [
    ['Issued', formatDate(item.notBefore)],
    ['Serial', item.serial],
    ['Signature', item.signatureAlgorithm],
    ['SHA-256', item.sha256],
    ['Key hash', `sha256:${item.publicKeySha256}`],
    ...extensionFacts(item),
  ];
  return {
    title: item.isCA ? 'CA certificate' : 'certificate',
    facts: [
      ...(item.isCA ? [] : identityFacts({ ...item, groups: isClient ? item.groups : [] })),
      [
        'Subject',
        (verbose || item.isCA || !item.user || (!isClient && item.groups.length > 0)) &&
          item.subject,
      ],
      ...purposes.map((purpose, i): Fact => [i ? '' : 'Purpose', purpose]),
      ['Usages', extendedUsages.length > 0 || item.isCA ? extendedUsages : 'any'],
      ['Issuer', item.selfSigned ? 'self-signed' : issuerText(item)],
      notYetValidFact(item.notBefore, now),
      expiryFact(item.notAfter, now, item.state === 'due'),
      ['SANs', item.sans],
      ['Key', keyText.includes(', but ') ? styled('red', keyText) : keyText],
      ['Used by', item.usedBy],
      ...(verbose ? details : []),
    ],
  };
}

function issuerText({ issuer, issuerPath, path }: CertificateItem | CrlItem): string {
  return issuerPath && issuerPath !== path ? `${issuer} (${issuerPath})` : issuer;
}

function keyCard(item: KeyItem, verbose: boolean): Card {
  const format = item.format && { pkcs1: 'PKCS#1', sec1: 'SEC1', pkcs8: 'PKCS#8' }[item.format];
  const name = `${item.encrypted ? 'encrypted ' : ''}${item.kind.replace('-', ' ')}`;

  return {
    title: [name, item.keyAlgorithm, format].filter(Boolean).join(', '),
    facts: [
      ['Key of', item.certificatePath],
      [
        'Purpose',
        item.tokenKeyId &&
          `${item.kind === 'public-key' ? 'verifies' : 'signs'} service-account tokens`,
      ],
      ['Key ID', item.tokenKeyId],
      [
        'Used by',
        (verbose || !item.certificatePath || item.tokenKeyId !== undefined) && item.usedBy,
      ],
      ['Key hash', verbose && item.publicKeySha256 && `sha256:${item.publicKeySha256}`],
    ],
  };
}

function kubeconfigCard({ contexts, usedBy }: KubeconfigItem, now: Date): Card {
  const facts = contexts.flatMap((context): Fact[] => [
    ['Context', styled('bold', context.current ? `${context.name} (current)` : context.name)],
    ...identityFacts(context),
    ['Acts as', context.as],
    ['Login', context.credentials.length > 0 ? context.credentials : 'none'],
    context.notAfter ? expiryFact(context.notAfter, now) : ['', undefined],
    ['Server', context.server],
    ['WARNING', context.insecure && styled('red', "the server's certificate is not checked")],
    ['Namespace', context.namespace],
    ...context.missing.map((entry): Fact => [
      'WARNING',
      styled('red', `this file has no ${entry}`),
    ]),
  ]);
  return {
    title: `kubeconfig with ${count(contexts.length, 'context')}`,
    facts: [...facts, ['Used by', usedBy]],
  };
}

function secretsCard({ kind, path, rows, traps, usedBy }: SecretsFileItem): Card {
  const file = join(dirname(path), 'token.csv');
  const isPasswords = kind === 'password-file';
  return {
    title: isPasswords
      ? `static password file with ${count(rows.length, 'user')}`
      : `static token file with ${count(rows.length, 'token')}`,
    facts: [
      ...rows.map(({ line, user, groups }): Fact => [
        `Line ${line}`,
        groups.length > 0 ? `${user}, in ${groups.join(', ')}` : user,
      ]),
      mastersWarning(rows.flatMap(({ groups }) => groups)),
      ...traps.map(({ line, message }): Fact => [
        'WARNING',
        styled('yellow', `line ${line}: ${message}`),
      ]),
      [
        'WARNING',
        isPasswords && styled('yellow', 'Kubernetes 1.19 and later read no password file'),
      ],
      ['Next', isPasswords && pkiCommand({ file }, 'token static import', pathArgument(path))],
      ['Used by', usedBy],
    ],
  };
}
