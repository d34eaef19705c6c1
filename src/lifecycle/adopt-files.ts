import * as v from 'valibot';
import { encryptionSchema } from '../cluster/schema/encryption.ts';
import { type Component, inScope, type Inventory, type InventoryFile } from '../inventory/model.ts';
import { unique } from '../support/collections.ts';
import { PkiError } from '../support/errors.ts';
import { decodeText } from '../support/files.ts';
import { parseDocument } from '../support/yaml.ts';

// The API server's files that hold no certificate, but that an adopted cluster relies on.

export function tokenFileOf(
  inventory: Inventory,
  server: Component | undefined,
): InventoryFile | undefined {
  return fileFor(inventory, server, 'token-auth-file', ({ kind }) => kind === 'token-file');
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
export function encryptionOf(
  inventory: Inventory,
  server: Component | undefined,
): { file: InventoryFile; setting: unknown } | undefined {
  const file = fileFor(inventory, server, 'encryption-provider-config', ({ bytes }) =>
    /\bkind"?:\s*["']?EncryptionConfig/.test(bytes.toString('latin1')),
  );
  if (!file) return undefined;
  const { value } = parseDocument(decodeText(file.bytes), file.path);
  const entries = v.is(configurationSchema, value) ? value.resources : [];
  const setting = {
    resources: unique(entries.flatMap(({ resources }) => resources)),
    provider: Object.keys(entries[0]?.providers[0] ?? {})[0],
  };
  return { file, setting: v.is(encryptionSchema, setting) ? setting : true };
}

/** The file that `flag` names; if the API server's flags are unknown, the one of its kind. */
function fileFor(
  inventory: Inventory,
  server: Component | undefined,
  flag: string,
  isOfKind: (file: InventoryFile) => boolean,
): InventoryFile | undefined {
  if (server) return server.uses.find((use) => use.flag === flag)?.file;
  const [file, ...others] = inventory.files.filter((one) => inScope(one) && isOfKind(one));
  const rival = others.find(({ bytes }) => !bytes.equals(file!.bytes));
  if (!rival) return file;
  throw new PkiError('AMBIGUOUS', `${file!.path} and ${rival.path} could both be the --${flag}`, {
    hint: "move the unused one away, or give the API server's unit or manifest with another --from",
  });
}
