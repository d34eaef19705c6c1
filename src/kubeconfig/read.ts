import { dirname, resolve } from 'node:path';
import * as v from 'valibot';
import { isRecord } from '../support/collections.ts';
import { PkiError } from '../support/errors.ts';
import { readBytes } from '../support/files.ts';
import { didYouMean } from '../support/did-you-mean.ts';
import { decodeYaml } from '../yaml/encoding.ts';
import { invalidValueError, validate } from '../yaml/validate.ts';
import { parseDocument } from '../yaml/read.ts';
import type { SourceDocument } from '../yaml/source.ts';

// Like kubectl, these schemas accept unknown fields and treat null as absent.
const text = v.nullish(v.string());
const clusterSchema = v.looseObject({
  server: text,
  'tls-server-name': text,
  'insecure-skip-tls-verify': v.nullish(v.boolean()),
  'certificate-authority': text,
  'certificate-authority-data': text,
  'proxy-url': text,
});
const userSchema = v.looseObject({
  'client-certificate': text,
  'client-certificate-data': text,
  'client-key': text,
  'client-key-data': text,
  token: text,
  tokenFile: text,
  username: text,
  password: text,
  as: text,
  'as-uid': text,
  'as-groups': v.nullish(v.array(v.string())),
  'as-user-extra': v.nullish(v.record(v.string(), v.array(v.string()))),
  'auth-provider': v.nullish(v.looseObject({ name: text })),
  exec: v.nullish(
    v.looseObject({
      apiVersion: text,
      command: text,
      args: v.nullish(v.array(v.string())),
      interactiveMode: text,
    }),
  ),
});
const contextSchema = v.looseObject({ cluster: text, user: text, namespace: text });
const name = v.nullish(v.string(), '');
const kubeconfigSchema = v.nullish(
  v.looseObject({
    kind: v.nullish(v.picklist(['Config', ''])),
    clusters: v.nullish(
      v.array(v.looseObject({ name, cluster: v.nullish(clusterSchema, {}) })),
      [],
    ),
    users: v.nullish(v.array(v.looseObject({ name, user: v.nullish(userSchema, {}) })), []),
    contexts: v.nullish(
      v.array(v.looseObject({ name, context: v.nullish(contextSchema, {}) })),
      [],
    ),
    'current-context': text,
  }),
  {},
);

export type ClusterEntry = v.InferOutput<typeof clusterSchema>;
export type UserEntry = v.InferOutput<typeof userSchema>;
export type ContextEntry = v.InferOutput<typeof contextSchema>;
export type KubeconfigData = v.InferOutput<typeof kubeconfigSchema>;

export interface Kubeconfig {
  data: KubeconfigData;
  source: SourceDocument;
}

export function looksLikeKubeconfig(value: unknown): boolean {
  if (!isRecord(value)) return false;
  return value.kind === 'Config' || (!value.kind && ('clusters' in value || 'contexts' in value));
}

export function toKubeconfig(source: SourceDocument): Kubeconfig {
  return { data: validate(kubeconfigSchema, source, 'INVALID_KUBECONFIG'), source };
}

export const parseKubeconfig = (content: string | Buffer, file: string): Kubeconfig => {
  const yaml = typeof content === 'string' ? content : decodeYaml(content, file);
  return toKubeconfig(parseDocument(yaml, file, 'kubernetes'));
};

export interface SelectedContext {
  name: string;
  context: ContextEntry;
  cluster: ClusterEntry | undefined;
  user: UserEntry | undefined;
}

/** The named context, or else the current one, with the entries that it names in this file. */
export function selectContext({ data, source }: Kubeconfig, wanted?: string): SelectedContext {
  const contextName = wanted ?? data['current-context'];
  const found = data.contexts.find((entry) => entry.name === contextName);
  if (!found) {
    const cause = contextName ? `there is no context "${contextName}"` : 'no context is current';
    const hint = didYouMean(
      contextName ?? '',
      data.contexts.map((entry) => entry.name),
    );
    throw invalidValueError(
      'INVALID_KUBECONFIG',
      source,
      wanted ? [] : ['current-context'],
      cause,
      hint,
    );
  }
  return {
    ...found,
    cluster: data.clusters.find((entry) => entry.name === found.context.cluster)?.cluster,
    user: data.users.find((entry) => entry.name === found.context.user)?.user,
  };
}

/** The items that an entry holds either as `ITEM-data` or as a path in `ITEM`. */
export type PemItem = 'certificate-authority' | 'client-certificate' | 'client-key';

export function embeddedItem(entry: ClusterEntry | UserEntry, item: PemItem): Buffer | undefined {
  const data = entry[`${item}-data`] as string | null | undefined;
  if (!data) return undefined;
  if (/[^A-Za-z0-9+/=\r\n]/.test(data)) {
    throw new PkiError('INVALID_KUBECONFIG', `${item}-data is not base64`, {
      hint: /REDACTED|OMITTED/.test(data) ? 'print it with: kubectl config view --raw' : undefined,
    });
  }
  return Buffer.from(data, 'base64');
}

/** Reads an item from the entry or from its file. A path is relative to the kubeconfig `file`. */
export function loadItem(
  entry: ClusterEntry | UserEntry,
  item: PemItem,
  file: string,
): Buffer | undefined {
  const path = entry[item] as string | null | undefined;
  return embeddedItem(entry, item) ?? (path ? readBytes(resolve(dirname(file), path)) : undefined);
}
