import { randomBytes } from 'node:crypto';
import * as v from 'valibot';
import { unique } from '../../support/collections.ts';
import { PkiError } from '../../support/errors.ts';
import { shellQuote } from '../../support/text.ts';
import { fillTemplate } from '../../yaml/template.ts';
import { validate } from '../../yaml/validate.ts';
import { parseDocument } from '../../yaml/read.ts';
import { renderYaml } from '../../yaml/write.ts';
import type { Cluster } from '../cluster.ts';
import { nodesWithRole } from '../config/config.ts';
import type { Draft } from '../draft.ts';
import { type WantedFlags, bundleFile } from './flag-values.ts';
import { nodeFile } from '../layout.ts';
import type { EncryptionConfig } from '../config/schema/encryption.ts';
import type { WantedFile } from './wanted-file.ts';
import { usualFile } from '../../kubernetes/file-flags.ts';
import { decodeText } from '../../support/files.ts';

const BUNDLE_FILE = usualFile('kube-apiserver', 'encryption-provider-config');
/** The EncryptionConfiguration with its key. Once it exists, it overrides cluster.yaml. */
export const ENCRYPTION_FILE = `ca/${BUNDLE_FILE}`;
const KEY_BYTES = 32;

const secretSchema = v.pipe(
  v.string(),
  v.check(
    (secret) => [16, 24, 32].includes(Buffer.from(secret, 'base64').length),
    'is not a whole key in base64',
  ),
);
const nameSchema = v.optional(v.pipe(v.unknown(), v.transform(String)));
const providerSchema = v.record(
  v.string(),
  v.nullable(
    v.object({
      name: nameSchema,
      keys: v.optional(v.array(v.object({ name: nameSchema, secret: secretSchema }))),
    }),
  ),
);
const fileSchema = v.object({
  // The second is the old name, which guides still use.
  kind: v.picklist(['EncryptionConfiguration', 'EncryptionConfig']),
  resources: v.pipe(
    v.array(v.object({ resources: v.array(v.string()), providers: v.array(providerSchema) })),
    v.nonEmpty('is empty'),
  ),
});

export type EncryptionFile = v.InferOutput<typeof fileSchema>;

export function parseEncryptionFile(bytes: Buffer, place: string): EncryptionFile {
  return validate(fileSchema, parseDocument(decodeText(bytes), place), 'INVALID_CONFIG');
}

/** Where the nodes' copies are or were. The usual paths count too, since `.pki` may be lost. */
export function encryptionCopyPaths({ config, applied }: Cluster): string[] {
  return unique([
    ...nodesWithRole(config, 'control-plane').map(({ name }) => nodeFile(name, BUNDLE_FILE)),
    ...applied.files.filter((path) => path.endsWith(`/${BUNDLE_FILE}`)),
  ]);
}

/** Whether etcd may hold anything that needs the key. Only `encryption: false` says that it does not. */
function wasInUse({ config, draft, applied }: Cluster): boolean {
  if (config.encryption === false) return false;
  return (
    applied.files.some((path) => path.endsWith(`/${BUNDLE_FILE}`)) ||
    nodesWithRole(config, 'control-plane').some(({ name }) =>
      draft.read(nodeFile(name, BUNDLE_FILE)),
    )
  );
}

export function encryptionFlags(cluster: Cluster): WantedFlags {
  const isOn =
    cluster.config.encryption || cluster.draft.read(ENCRYPTION_FILE) || wasInUse(cluster);
  return { 'encryption-provider-config': isOn ? bundleFile(BUNDLE_FILE) : undefined };
}

/** Drafts the key if there never was one, and gives its copy for a control plane's bundle. */
export function draftEncryption(cluster: Cluster): WantedFile[] {
  const { config, draft } = cluster;
  if (!draft.read(ENCRYPTION_FILE)) {
    if (wasInUse(cluster)) {
      throw new PkiError(
        'KEY_MISSING',
        `${draft.displayPath(ENCRYPTION_FILE)}: no such file, and no other key can read what it encrypted`,
        {
          hint: `restore it from a control plane's ${BUNDLE_FILE} or a backup; if etcd holds nothing encrypted, set "encryption: false"`,
        },
      );
    }
    if (!config.encryption) return [];
    draft.write(ENCRYPTION_FILE, newConfiguration(config.encryption), 'new');
  }
  // A damaged file must not replace the good copies.
  readConfiguration(draft);
  return [{ path: BUNDLE_FILE, content: draft.read(ENCRYPTION_FILE)! }];
}

function newConfiguration({ resources, provider }: EncryptionConfig): string {
  const keys = [{ name: 'key-1', secret: randomBytes(KEY_BYTES).toString('base64') }];
  return renderYaml(
    ...fillTemplate(BUNDLE_FILE, { resources, provider: { [provider]: { keys } } }),
  );
}

function readConfiguration(draft: Draft): EncryptionFile {
  return parseEncryptionFile(draft.read(ENCRYPTION_FILE)!, draft.displayPath(ENCRYPTION_FILE));
}

/** Notes about a new key, or about differences between cluster.yaml and the file. */
export function encryptionNotes({ config, draft }: Cluster): string[] {
  if (!draft.read(ENCRYPTION_FILE)) return [];
  const path = draft.displayPath(ENCRYPTION_FILE);
  const entries = readConfiguration(draft).resources;
  const covered = unique(entries.flatMap((entry) => entry.resources));
  if (!draft.original(ENCRYPTION_FILE)) {
    return [
      `back up ${path}: without it, what it encrypts is lost. What is already stored stays unencrypted until you ${rewriteAdvice(covered)}`,
    ];
  }
  if (!config.encryption) {
    return [`encryption stays on while ${path} exists, since stored Secrets need its key`];
  }
  const { resources, provider } = config.encryption;
  const isSame =
    String(covered.sort()) === String(unique(resources).sort()) &&
    entries.every(({ providers }) => provider in (providers[0] ?? {}));
  return isSame
    ? []
    : [
        `${path} differs from encryption in cluster.yaml; apply never rewrites it, so edit it by hand`,
      ];
}

/** kubectl takes no wildcard for a resource. */
function rewriteAdvice(resources: string[]): string {
  const command = (names: string): string =>
    `kubectl get ${names} -A -o json | kubectl replace -f -`;
  return resources.some((name) => name.includes('*'))
    ? `run this for each RESOURCE that it covers: ${command('RESOURCE')}`
    : `run: ${command(shellQuote(resources.join()))}`;
}
