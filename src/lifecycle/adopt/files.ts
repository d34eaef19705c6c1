import { existsSync, readdirSync } from 'node:fs';
import { dirname, join } from 'node:path';
import * as v from 'valibot';
import { encryptionSchema } from '../../cluster/config/schema/encryption.ts';
import {
  inScope,
  type Inventory,
  type InventoryFile,
  type RunningComponent,
} from '../../inventory/model.ts';
import { unique } from '../../support/collections.ts';
import { PkiError, unlessDamaged } from '../../support/errors.ts';
import { decodeText, readIfPresent } from '../../support/files.ts';
import { option } from '../../support/wording.ts';
import { decodeYaml } from '../../yaml/encoding.ts';
import { parseDocument } from '../../yaml/read.ts';

// The API server's files that hold no certificate, but that an adopted cluster relies on.

type FoundFile = Pick<InventoryFile, 'path' | 'bytes'>;

export function findTokenFile(
  inventory: Inventory,
  server: RunningComponent | undefined,
): FoundFile | undefined {
  return findFlagFile(server, 'token-auth-file', () =>
    inventory.files.filter((file) => inScope(file) && file.kind === 'token-file'),
  );
}

const configurationSchema = v.object({
  resources: v.array(
    v.object({
      resources: v.array(v.string()),
      providers: v.array(v.record(v.string(), v.unknown())),
    }),
  ),
});

/** The EncryptionConfiguration, and what cluster.yaml should say for it. */
export function findEncryptionConfig(
  inventory: Inventory,
  server: RunningComponent | undefined,
): { file: FoundFile; setting: unknown } | undefined {
  const file = findFlagFile(server, 'encryption-provider-config', () =>
    readNearbyDocuments(inventory).filter(({ bytes }) =>
      /\bkind"?:\s*["']?EncryptionConfig/.test(decodeText(bytes)),
    ),
  );
  if (!file) return undefined;
  const { value } = parseDocument(decodeYaml(file.bytes, file.path), file.path, 'api-server');
  const entries = v.is(configurationSchema, value) ? value.resources : [];
  const setting = {
    resources: unique(entries.flatMap(({ resources }) => resources)),
    provider: Object.keys(entries[0]?.providers[0] ?? {})[0],
  };
  return { file, setting: v.is(encryptionSchema, setting) ? setting : true };
}

/** The inventory lists only the documents that hold a credential, or that a flag names. */
function readNearbyDocuments({ files }: Inventory): FoundFile[] {
  const folders = unique(files.filter(inScope).map(({ path }) => dirname(path))).filter(existsSync);
  const paths = folders.flatMap((folder) => readdirSync(folder).map((name) => join(folder, name)));
  return paths.flatMap((path) => {
    const bytes = /\.(ya?ml|json)$/i.test(path) && unlessDamaged(() => readIfPresent(path));
    return bytes ? { path, bytes } : [];
  });
}

/** The file that `flag` names; if the API server's flags are unknown, the one candidate. */
function findFlagFile(
  server: RunningComponent | undefined,
  flag: string,
  candidates: () => FoundFile[],
): FoundFile | undefined {
  if (server) return server.uses.find((use) => use.flag === flag)?.file;
  const [file, ...others] = candidates();
  const conflicting = others.find(({ bytes }) => !bytes.equals(file!.bytes));
  if (!conflicting) return file;
  throw new PkiError(
    'AMBIGUOUS',
    `${file!.path} and ${conflicting.path} could both be the --${flag}`,
    {
      hint: `move the unused one away, or give the API server's unit or manifest with another ${option('from')}`,
    },
  );
}
