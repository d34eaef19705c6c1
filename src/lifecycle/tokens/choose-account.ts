import * as v from 'valibot';
import { option, suggest } from '../../support/wording.ts';
import { readManifests } from '../../yaml/manifests.ts';
import { isLabel, isObjectName } from '../../cluster/config/values.ts';
import { PkiError } from '../../support/errors.ts';
import { readBytes } from '../../support/files.ts';
import { didYouMean } from '../../support/did-you-mean.ts';
import { abridge, shellQuote } from '../../support/text.ts';
import { invalidValueError, validate } from '../../yaml/validate.ts';
import type { ServiceAccountName } from '../../tokens/sign-token.ts';

export function chooseAccount(
  options: Partial<ServiceAccountName> & { from?: string },
): ServiceAccountName {
  const {
    name,
    namespace = 'default',
    uid,
  } = options.from ? readAccountFromManifest(options.from, options) : options;
  if (name === undefined)
    throw new PkiError('USAGE', `give NAME and ${option('uid')}, or ${option('from', 'MANIFEST')}`);
  if (!isObjectName(name) || !isLabel(namespace)) {
    throw new PkiError('INVALID_NAME', `"${namespace}/${name}" cannot name a service account`, {
      hint: `use lowercase letters, digits and "-"; the namespace goes in ${option('namespace')}`,
    });
  }
  if (uid) return { namespace, name, uid };
  const cause = options.from
    ? `${options.from}: the ServiceAccount has no uid`
    : `${option('uid')} is required`;
  const get = `kubectl get serviceaccount ${shellQuote(name)} -n ${shellQuote(namespace)} -o yaml`;
  throw new PkiError(
    options.from ? 'INVALID_MANIFEST' : 'USAGE',
    `${cause}: the API server checks it`,
    {
      hint: `${get} | ${suggest('token sa create', '--from', '-')}`,
    },
  );
}

const accountSchema = v.object({
  metadata: v.object({
    name: v.string(),
    namespace: v.optional(v.string()),
    uid: v.optional(v.string()),
  }),
});

/** The one ServiceAccount in `file` that `wanted` allows, completed from `wanted`. */
function readAccountFromManifest(
  file: string,
  wanted: Partial<ServiceAccountName>,
): Partial<ServiceAccountName> {
  const all = readManifests(readBytes(file), file)
    .filter(({ kind }) => kind === 'ServiceAccount')
    .map((source) => ({ source, ...validate(accountSchema, source, 'INVALID_MANIFEST').metadata }));
  const matches = all.filter(
    ({ name, namespace = wanted.namespace }) =>
      name === (wanted.name ?? name) && namespace === (wanted.namespace ?? namespace),
  );
  const label = ({ name, namespace }: Partial<ServiceAccountName>): string =>
    [namespace, name].filter(Boolean).join('/');
  const [account] = matches;
  if (!account) {
    throw new PkiError('NOT_FOUND', `${file}: holds no ServiceAccount ${label(wanted)}`.trimEnd(), {
      hint: all.length > 0 ? didYouMean(label(wanted), all.map(label)) : undefined,
    });
  }
  if (matches.length > 1) {
    const message = `${file}: holds several ServiceAccounts: ${abridge(matches.map(label))}`;
    throw new PkiError('AMBIGUOUS', message, {
      hint: `choose one with NAME and ${option('namespace')}`,
    });
  }
  const { source, name, namespace = wanted.namespace, uid = wanted.uid } = account;
  if (uid === (wanted.uid ?? uid)) return { name, namespace, uid };
  throw invalidValueError(
    'INVALID_MANIFEST',
    source,
    ['metadata', 'uid'],
    `differs from ${option('uid')}`,
  );
}
