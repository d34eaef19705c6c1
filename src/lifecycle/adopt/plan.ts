import { type Cluster, openCluster } from '../../cluster/cluster.ts';
import type { WantedCredential } from '../../cluster/wanted/credentials.ts';
import { CLUSTER_FILE } from '../../cluster/directory.ts';
import type { Draft } from '../../cluster/draft.ts';
import { ENCRYPTION_FILE, encryptionNotes } from '../../cluster/wanted/encryption.ts';
import { splitNodeFile } from '../../cluster/layout.ts';
import { writeTokenFile } from '../../cluster/wanted/static-tokens.ts';
import { readInventory } from '../../inventory/inventory.ts';
import type { FoundCertificate, Inventory } from '../../inventory/model.ts';
import { findPrivateKey } from '../../inventory/pairing.ts';
import { PkiError } from '../../support/errors.ts';
import { abridge } from '../../support/text.ts';
import { option } from '../../support/wording.ts';
import { certificatePem } from '../../x509/certificate.ts';
import { privateKeyPem } from '../../x509/keys.ts';
import {
  draftAdoptedAuthorities,
  draftAdoptedTokenKey,
  refuseSeparateAuthorities,
} from './authorities.ts';
import { findEncryptionConfig } from './files.ts';
import {
  firstNode,
  type KubeadmSettings,
  readKubeadmSettings,
  existingPkiFolders,
} from './kubeadm.ts';
import { findLeaves, type FoundLeaves, leavesByNode } from './nodes.ts';
import { flagNotes, notAdoptedNotes } from './notes.ts';
import { draftAdoptedProfiles } from './profiles.ts';
import { draftAdoptedRevocations } from './revocations.ts';
import { chooseAdoptedTokens } from './tokens.ts';
import { findApiServers, inferSettings } from './settings.ts';
import { type ApplyPlan, type ApplyPlanOptions, filesOnlyPlan } from '../apply/plan.ts';
import { firstFile } from '../apply/credentials.ts';
import type { ExistingCredential } from '../apply/destinations.ts';
import { planNewCluster } from '../apply/new-authorities.ts';
import { draftClusterFile } from '../apply/new-folder.ts';
import { requestsRollout } from '../apply/rollout.ts';

export interface AdoptionOptions extends ApplyPlanOptions {
  from: string[];
  rootfs?: string;
  tokenKey?: string;
  configOnly?: boolean;
  /** Settings that the user gave. They override what the files say. */
  settings: Record<string, unknown>;
  now: Date;
}

/** Drafts a cluster folder around the CAs, keys and leaves that a cluster already uses. */
export async function planAdoption(draft: Draft, options: AdoptionOptions): Promise<ApplyPlan> {
  const configurations = new Map(options.from.map((path) => [path, readKubeadmSettings(path)]));
  const kubeadm = [...configurations.values()].find(Boolean);
  const given = options.from.filter((path) => !configurations.get(path));
  const trees = given.length > 0 ? given : existingPkiFolders(kubeadm!, options.rootfs);
  if (trees.length === 0) return planFromConfiguration(draft, kubeadm!, options);

  const inventory = await readInventory(trees, { rootfs: options.rootfs });
  const unreadable = inventory.problems.find(({ kind }) => kind === 'unreadable');
  if (unreadable)
    throw new PkiError('FILE_UNREADABLE', unreadable.message, { hint: unreadable.hint });
  refuseSeparateAuthorities(inventory);
  const found = findLeaves(inventory);
  const known = {
    ...withoutEmptyValues(kubeadm?.settings ?? {}),
    ...withoutEmptyValues(options.settings),
  };
  const cluster = draftConfigAndOpen(draft, options, () => {
    const settings = { ...known, ...withoutEmptyValues(inferSettings(inventory, found, known)) };
    if (known.nodes || found.nodes.some(({ leaves }) => leaves.has('apiserver'))) return settings;
    if (kubeadm)
      return { ...settings, nodes: [firstNode(kubeadm), ...((settings.nodes as []) ?? [])] };
    throw new PkiError('NOT_FOUND', `${abridge(trees)}: holds no API server's certificate`, {
      hint: `give ${option('from')} a control plane's files too, or name the nodes: ${option('nodes', 'NAME=ADDR')}`,
    });
  });
  if (options.configOnly)
    return { ...filesOnlyPlan(cluster), notes: flagNotes(cluster, inventory) };
  return planFromTree(cluster, inventory, found, options);
}

/** Drafts cluster.yaml, unless one is there from `--config-only`, perhaps corrected by hand. */
function draftConfigAndOpen(
  draft: Draft,
  options: AdoptionOptions,
  infer: () => Record<string, unknown>,
): Cluster {
  const byHand = withoutEmptyValues(options.settings);
  if (!draft.read(CLUSTER_FILE) || Object.keys(byHand).length > 0)
    draftClusterFile(
      draft,
      { ...withoutEmptyValues(infer()), ...byHand },
      `the settings from ${abridge(options.from)}`,
    );
  return openCluster(draft);
}

/** Drops the settings that are unset or empty. */
function withoutEmptyValues(settings: Record<string, unknown>): Record<string, unknown> {
  return Object.fromEntries(
    Object.entries(settings).filter(([, value]) => value && (value as unknown[]).length !== 0),
  );
}

async function planFromConfiguration(
  draft: Draft,
  kubeadm: KubeadmSettings,
  options: AdoptionOptions,
): Promise<ApplyPlan> {
  const cluster = draftConfigAndOpen(draft, options, () => ({
    ...kubeadm.settings,
    nodes: options.settings.nodes ?? [firstNode(kubeadm)],
  }));
  const plan = options.configOnly ? filesOnlyPlan(cluster) : await planNewCluster(cluster, options);
  const note = `${kubeadm.certificatesDir} holds no CA here, so the CAs are new`;
  return { ...plan, notes: [note, ...plan.notes] };
}

async function planFromTree(
  described: Cluster,
  inventory: Inventory,
  { nodes, shared }: FoundLeaves,
  options: AdoptionOptions,
): Promise<ApplyPlan> {
  const { draft, config } = described;
  const decisions = await draftAdoptedAuthorities(described, inventory);
  await draftAdoptedTokenKey(described, inventory, options);
  await draftAdoptedRevocations(draft, inventory);
  const [server] = findApiServers(inventory);
  const [tokens, encryption] = [
    chooseAdoptedTokens(inventory, server),
    findEncryptionConfig(inventory, server),
  ];
  if (tokens.content) writeTokenFile(described, tokens.content, 'adopted');
  if (encryption) draft.write(ENCRYPTION_FILE, encryption.file.bytes, 'adopted');
  const byNode = leavesByNode(config.nodes, nodes);
  draftAdoptedProfiles(described, shared, byNode);

  // Opened anew, to read the profiles that were just drafted.
  const cluster = openCluster(draft);
  const matched = new Set<FoundCertificate>();
  const offer = (wanted: WantedCredential): ExistingCredential | undefined => {
    const node = splitNodeFile(firstFile(wanted))?.node ?? '';
    const leaf = shared.get(wanted.settingsId) ?? byNode.get(node)?.get(wanted.settingsId);
    if (leaf) matched.add(leaf);
    return leaf && readLeafWithKey(inventory, leaf);
  };
  const plan = await planNewCluster(cluster, { ...options, offer });
  const aboutNewKey = encryption ? encryptionNotes(cluster) : [];
  const notes = [
    ...flagNotes(cluster, inventory),
    ...decisions,
    ...tokens.notes,
    ...notAdoptedNotes(inventory, matched, plan),
    ...plan.notes.filter((note) => !aboutNewKey.includes(note)),
  ];
  // The nodes already run with these credentials.
  return { ...plan, rollout: requestsRollout(cluster, plan.requests), notes };
}

function readLeafWithKey(
  inventory: Inventory,
  leaf: FoundCertificate,
): ExistingCredential | undefined {
  const [key, parsed] = [findPrivateKey(inventory, leaf), leaf.certificate];
  if (key.state !== 'present') return undefined;
  return { parsed, certificate: certificatePem(parsed), key: privateKeyPem(key.key) };
}
