import { basename } from 'node:path';
import { groupBy, unique } from '../support/collections.ts';
import { memoized } from '../support/memoized.ts';
import type { Certificate } from '../x509/certificate.ts';
import { publicValue, statedPublicValue } from '../x509/key-match.ts';
import type { PrivateKey } from '../x509/keys.ts';
import type { StoredKey } from './scan/blocks.ts';
import type {
  CertificateCopy,
  FoundCertificate,
  PemContainer,
  Inventory,
  InventoryFile,
  KeyCopy,
} from './model.ts';

/** A certificate's private key, or why it cannot be had. */
export type KeyState =
  | { state: 'present'; copy: KeyCopy; key: PrivateKey }
  /** It cannot be compared with the certificate until it is decrypted. */
  | { state: 'encrypted'; copy: KeyCopy }
  /** The key where this certificate's key should be belongs to another certificate. */
  | { state: 'mismatched'; copy: KeyCopy }
  /** Its file cannot be opened, or is damaged. */
  | { state: 'unreadable'; file: InventoryFile; reason: string }
  | { state: 'absent' };

export const filesByName = memoized(
  ({ files }: Inventory) =>
    new Map(files.flatMap((file) => file.names.map((name) => [name, file] as const))),
);
const keysByPublicValue = memoized(({ keys }: Inventory) =>
  groupBy(keys, ({ key }) => storedPublicValue(key)),
);
const certificatesByKey = memoized(({ certificates }: Inventory) =>
  groupBy(certificates, ({ certificate }) => certificate.publicKey.toString('latin1')),
);

/** Every copy of the private key of `publicKey`, wherever it is and whatever its name. */
export function keysFor(inventory: Inventory, publicKey: Buffer): KeyCopy[] {
  const candidates = keysByPublicValue(inventory).get(publicValue(publicKey)) ?? [];
  return candidates.filter(({ key }) => key.load()?.publicKey.equals(publicKey));
}

/** The damaged keys that still state `publicKey` as their public half, wherever they are. */
export function damagedKeysFor(inventory: Inventory, publicKey: Buffer): KeyCopy[] {
  const candidates = keysByPublicValue(inventory).get(publicValue(publicKey)) ?? [];
  return candidates.filter(({ key }) => key.damage());
}

/** A file of its own that holds the key of which `damaged` is a bad copy. */
export function findIntactCopy(inventory: Inventory, damaged: KeyCopy): KeyCopy | undefined {
  const stated = storedPublicValue(damaged.key);
  const candidates = stated === undefined ? [] : keysByPublicValue(inventory).get(stated)!;
  return candidates.find(({ key, container }) => !container.embedded && key.load());
}

export function certificatesFor(inventory: Inventory, publicKey: Buffer): FoundCertificate[] {
  return certificatesByKey(inventory).get(publicKey.toString('latin1')) ?? [];
}

/** Finds the key anywhere in the inventory, or else says what is wrong with the key beside it. */
export function findPrivateKey(
  inventory: Inventory,
  { certificate, copies }: FoundCertificate,
): KeyState {
  const [copy] = keysFor(inventory, certificate.publicKey);
  if (copy) return { state: 'present', copy, key: copy.key.load()! };
  const states = copies.map((each) => keyBeside(inventory, each));
  const worst = ['encrypted', 'unreadable', 'mismatched'].map((wanted) =>
    states.find(({ state }) => state === wanted),
  );
  const [damaged] = damagedKeysFor(inventory, certificate.publicKey);
  const elsewhere: KeyState = damaged
    ? {
        state: 'unreadable',
        file: damaged.file,
        reason: `${damaged.file.path}: ${damaged.key.damage()}`,
      }
    : { state: 'absent' };
  return worst.find(Boolean) ?? elsewhere;
}

/**
 * The key that a program would load with this copy: the one that a flag or a kubeconfig pairs it
 * with, else the one in the same file, Secret or `NAME.key`. Only a first certificate has one.
 */
export function keyBeside(
  inventory: Inventory,
  { container, certificate }: CertificateCopy,
): KeyState {
  const keyContainer = findKeyContainer(inventory, container, certificate);
  if (!keyContainer) return { state: 'absent' };
  const file = 'file' in keyContainer ? keyContainer.file : keyContainer;
  const [copy] = 'file' in keyContainer ? keyContainer.keys : [];
  if (copy?.key.encrypted) return { state: 'encrypted', copy };
  const key = copy?.key.load();
  if (!key) {
    const cause = copy?.key.damage() ?? 'holds no usable private key';
    const reason = file.errors[0]?.message ?? `${file.path}: ${cause}`;
    return { state: 'unreadable', file, reason };
  }
  return key.publicKey.equals(certificate.publicKey)
    ? { state: 'present', copy: copy!, key }
    : { state: 'mismatched', copy: copy! };
}

/** A cheap form of `keyBeside`: compares the public value stored in the key, without loading it. */
export function hasMatchingKeyBeside(
  inventory: Inventory,
  { container, certificate }: CertificateCopy,
): boolean {
  const keyContainer = findKeyContainer(inventory, container, certificate);
  const [copy] = keyContainer && 'file' in keyContainer ? keyContainer.keys : [];
  return copy !== undefined && storedPublicValue(copy.key) === publicValue(certificate.publicKey);
}

function findKeyContainer(
  inventory: Inventory,
  container: PemContainer,
  certificate: Certificate,
): PemContainer | InventoryFile | undefined {
  if (container.certificates[0]!.certificate !== certificate) return undefined;
  const declared = container.uses.find((use) => use.key)?.key;
  if (declared) return declared.container ?? declared.file;
  return container.keys.length > 0 ? container : findSiblingKey(inventory, container);
}

function findSiblingKey(
  inventory: Inventory,
  container: PemContainer,
): PemContainer | InventoryFile | undefined {
  const { file, embedded } = container;
  if (embedded) {
    const wanted = `${embedded.document} ${embedded.keyPath.join()}`.replace(/\.crt$/, '.key');
    return embedded.field.endsWith('.crt') ? containersByField(file).get(wanted) : undefined;
  }
  for (const name of file.names) {
    const stem = name.replace(/(?:[-.](?:cert|crt))?\.(?:crt|cer|cert|pem|der)$/i, '');
    const names = ['.key', '-key.pem', '.key.pem', '_key.pem'].map((ending) => stem + ending);
    if (basename(name) === 'cert.pem') names.push(name.replace(/cert\.pem$/, 'key.pem'));
    const found = names
      .map((path) => filesByName(inventory).get(path))
      .find(
        (other) =>
          other && other !== file && !belongsToOtherCertificate(inventory, other, stem, container),
      );
    if (found) return found.kind === 'credentials' ? found.containers[0] : found;
  }
  return undefined;
}

/** Whether a key is that of another certificate of the same stem: minikube has a ca.crt and a ca.pem. */
function belongsToOtherCertificate(
  inventory: Inventory,
  keyFile: InventoryFile,
  stem: string,
  own: PemContainer,
): boolean {
  const fits = (container: PemContainer | undefined): boolean => {
    const [certificate, key] = [
      container?.certificates[0]?.certificate,
      keyFile.containers[0]?.keys[0]?.key,
    ];
    return !!certificate && !!key && storedPublicValue(key) === publicValue(certificate.publicKey);
  };
  const sameStem = ['.crt', '.pem'].map(
    (ending) => filesByName(inventory).get(stem + ending)?.containers[0],
  );
  return sameStem.some((other) => other !== own && fits(other)) && !fits(own);
}

const containersByField = memoized(
  ({ containers }: InventoryFile) =>
    new Map(
      containers.map((container) => [
        `${container.embedded!.document} ${container.embedded!.keyPath.join()}`,
        container,
      ]),
    ),
);

export interface TokenKey {
  publicKey: Buffer;
  /** Where it is named as the key that signs service-account tokens, and as one that verifies them. */
  signs: PemContainer[];
  verifies: PemContainer[];
}

const TOKEN_KEY_NAME = /^(sa|service-?accounts?)([-.]key)?\.(key|pub|pem|crt)$/;

function tokenKeyRoles(file: InventoryFile): { signs: boolean; verifies: boolean } {
  if (file.kind !== 'credentials') return { signs: false, verifies: false };
  const purposes = unique(file.uses.map(({ purpose }) => purpose));
  const byUsualName =
    TOKEN_KEY_NAME.test(basename(file.path)) &&
    !purposes.some((purpose) => purpose.startsWith('token-'));
  const hasKey = file.containers[0]!.keys.length > 0;
  return {
    signs: purposes.includes('token-signing') || (byUsualName && hasKey),
    verifies: purposes.includes('token-verifying') || (byUsualName && !hasKey),
  };
}

/** Every key that is meant to sign tokens, even one that is damaged or encrypted. */
export function tokenSigningCopies({ keys }: Inventory): KeyCopy[] {
  return keys.filter(({ file }) => tokenKeyRoles(file).signs);
}

/** The service-account keys: those that flags name, and those in files of the usual names. */
export const tokenKeys = memoized((inventory: Inventory): TokenKey[] => {
  const roles = inventory.files.flatMap((file) => {
    const container = file.kind === 'credentials' ? file.containers[0]! : undefined;
    if (!container) return [];
    const { signs, verifies } = tokenKeyRoles(file);
    const signer = signs ? container.keys[0]?.key.load()?.publicKey : undefined;
    return [
      ...(signer ? [{ publicKey: signer, container, signs: true }] : []),
      ...(verifies ? publicKeysIn(container) : []).map((publicKey) => ({
        publicKey,
        container,
        signs: false,
      })),
    ];
  });
  return [...groupBy(roles, ({ publicKey }) => publicKey.toString('latin1')).values()].map(
    (group) => ({
      publicKey: group[0]!.publicKey,
      signs: group.filter(({ signs }) => signs).map(({ container }) => container),
      verifies: group.filter(({ signs }) => !signs).map(({ container }) => container),
    }),
  );
});

/** The public key of each certificate and key in a container. */
export function publicKeysIn({ blocks }: PemContainer): Buffer[] {
  return blocks.flatMap((block) => {
    if (block.kind === 'certificate') return block.certificate.publicKey;
    if (block.kind === 'private-key') return block.key.load()?.publicKey ?? [];
    return block.kind === 'public-key' ? block.publicKey : [];
  });
}

/** A key is loaded only if it has no copy of its public value. An encrypted one has no value. */
const storedPublicValue = memoized((key: StoredKey): string | undefined => {
  if (key.encrypted) return undefined;
  const stated = statedPublicValue(key.der);
  if (stated !== undefined) return stated;
  const publicKey = key.load()?.publicKey;
  return publicKey && publicValue(publicKey);
});
