import {
  type ClusterEntry,
  embeddedItem,
  type Kubeconfig,
  looksLikeKubeconfig,
  type PemItem,
  toKubeconfig,
  type UserEntry,
} from '../../kubeconfig/read.ts';
import { isRecord } from '../../support/collections.ts';
import { prefixError, PkiError } from '../../support/errors.ts';
import { parseJson } from '../../support/json.ts';
import { decodeYaml, yamlEncoding } from '../../yaml/encoding.ts';
import { checkWords } from '../../yaml/limits.ts';
import { parseDocuments, documentFromValue } from '../../yaml/read.ts';
import type { KeyPath, SourceDocument } from '../../yaml/source.ts';
import type { Embedded, InventoryFile } from '../model.ts';

/** A value in a document that may hold certificates or keys. */
interface Field {
  embedded: Embedded;
  bytes: Buffer;
  base64: boolean;
  /** Whether it is a fault if it holds none. */
  required: boolean;
}

type Documents = Pick<InventoryFile, 'kind' | 'kubeconfig' | 'documents' | 'errors'> & {
  fields: Field[];
};

/** One Kubernetes object, alone in its document or an item of a List. */
export interface KubernetesObject {
  value: Record<string, unknown>;
  kind: string;
  /** `namespace/name`, or the name alone. */
  name: string;
  document: number;
  keyPath: KeyPath;
}

/** This is enough for a list of 20,000 Secrets. */
const MAX_WORDS = 3_000_000;
const TREE_LIMITS = { words: 400_000, mebibytes: 8, hint: 'give it as JSON: kubectl get -o json' };
const KUBECONFIG_MARKER = /^(kind: Config|clusters:|current-context:)\s*?$|-data: LS0t/m;

/** A kubeconfig, or manifests, with the fields in which they embed credentials. */
export function readDocuments(bytes: Buffer, path: string, mustBeValid: boolean): Documents {
  try {
    const documents = parse(decodeYaml(bytes, path), path);
    const first = documents.find(({ value }) => value !== null);
    if (first && isMeantAsKubeconfig(first.value))
      return readKubeconfig(first, documents.indexOf(first));
    return {
      kind: 'manifest',
      documents,
      fields: objectsIn(documents).flatMap(credentialFields),
      errors: [],
    };
  } catch (error) {
    if (!(error instanceof PkiError)) throw error;
    const text = new TextDecoder(yamlEncoding(bytes)).decode(bytes);
    if (KUBECONFIG_MARKER.test(text)) return { kind: 'kubeconfig', fields: [], errors: [error] };
    // A folder may hold templates and prose that only look like manifests.
    const isReported = mustBeValid || (/\.(ya?ml|json)$/.test(path) && !text.includes('{{'));
    return { kind: 'other', fields: [], errors: isReported ? [error] : [] };
  }
}

function parse(text: string, path: string): SourceDocument[] {
  checkWords(text, path, MAX_WORDS, 'split it, such as by namespace');
  const json = text.startsWith('{') && parseJson(text);
  if (json) return [documentFromValue(json, () => text, path)];
  return parseDocuments(text, path, 'kubernetes', TREE_LIMITS);
}

/** Also accepts a kubeconfig with a mistyped `kind`, so that the error can point to the typo. */
const isMeantAsKubeconfig = (value: unknown): boolean =>
  looksLikeKubeconfig(value) || (isRecord(value) && 'clusters' in value && 'contexts' in value);

/** The same kubeconfig, found again at another path. */
export function kubeconfigAtPath(
  { data, source }: Kubeconfig,
  bytes: Buffer,
  path: string,
): Kubeconfig {
  return { data, source: documentFromValue(source.value, () => decodeYaml(bytes, path), path) };
}

function readKubeconfig(source: SourceDocument, document: number): Documents {
  const kubeconfig = toKubeconfig(source);
  const result: Documents = { kind: 'kubeconfig', kubeconfig, fields: [], errors: [] };
  const add = (
    owner: string,
    index: number,
    name: string,
    entry: ClusterEntry | UserEntry,
    item: PemItem,
  ): void => {
    const field = `${item}-data`;
    const keyPath = [`${owner}s`, index, owner, field];
    try {
      const bytes = embeddedItem(entry, item);
      const embedded = { document, keyPath, owner, name, field };
      if (bytes) result.fields.push({ embedded, bytes, base64: true, required: true });
    } catch (error) {
      result.errors.push(prefixError(source.locate(keyPath), error) as PkiError);
    }
  };
  kubeconfig.data.clusters.forEach(({ name, cluster }, index) => {
    add('cluster', index, name, cluster, 'certificate-authority');
  });
  kubeconfig.data.users.forEach(({ name, user }, index) => {
    add('user', index, name, user, 'client-certificate');
    add('user', index, name, user, 'client-key');
  });
  return result;
}

export function objectsIn(documents: SourceDocument[]): KubernetesObject[] {
  return documents.flatMap(({ value: top }, document) => {
    if (!isRecord(top)) return [];
    const objectAt = (value: unknown, keyPath: KeyPath): KubernetesObject[] => {
      if (!isRecord(value)) return [];
      const metadata = isRecord(value.metadata) ? value.metadata : {};
      const name = [metadata.namespace, metadata.name]
        .filter((part) => typeof part === 'string')
        .join('/');
      // The API's own lists, such as SecretList, name the kind only once.
      const kind = [value.kind, top.kind, '']
        .find((word) => typeof word === 'string')!
        .replace(/List$/, '');
      return [{ value, kind, name, document, keyPath }];
    };
    return Array.isArray(top.items)
      ? top.items.flatMap((item, index) => objectAt(item, ['items', index]))
      : objectAt(top, []);
  });
}

/** Where each kind keeps credentials; `*` is any key or index. */
const CREDENTIAL_FIELDS: Record<string, string[]> = {
  Secret: ['data.*', 'stringData.*'],
  ConfigMap: ['data.*'],
  CertificateSigningRequest: ['spec.request', 'status.certificate'],
  MutatingWebhookConfiguration: ['webhooks.*.clientConfig.caBundle'],
  ValidatingWebhookConfiguration: ['webhooks.*.clientConfig.caBundle'],
  APIService: ['spec.caBundle'],
  CustomResourceDefinition: ['spec.conversion.webhook.clientConfig.caBundle'],
};

export function credentialFields({
  value,
  kind,
  name,
  document,
  keyPath,
}: KubernetesObject): Field[] {
  const patterns = Object.hasOwn(CREDENTIAL_FIELDS, kind) ? CREDENTIAL_FIELDS[kind]! : [];
  return patterns.flatMap((pattern) =>
    textsAt(value, pattern.split('.'), []).map(([inner, text]) => {
      const field = String(inner.at(-1));
      const base64 = kind !== 'ConfigMap' && inner[0] !== 'stringData';
      const embedded = { document, keyPath: [...keyPath, ...inner], owner: kind, name, field };
      const required = /^(tls\.(crt|key)|request|certificate)$/.test(field);
      return { embedded, bytes: Buffer.from(text, base64 ? 'base64' : 'utf8'), base64, required };
    }),
  );
}

function textsAt(value: unknown, [step, ...rest]: string[], keyPath: KeyPath): [KeyPath, string][] {
  if (step === undefined)
    return typeof value === 'string' && value !== '' ? [[keyPath, value]] : [];
  const entries = Array.isArray(value)
    ? [...value.entries()]
    : Object.entries(isRecord(value) ? value : {});
  return entries.flatMap(([key, inner]) =>
    step === '*' || step === key ? textsAt(inner, rest, [...keyPath, key]) : [],
  );
}
