import { existsSync } from 'node:fs';
import { basename, dirname, join } from 'node:path';
import { type Cluster, openCluster } from '../cluster/cluster.ts';
import type { WantedCredential } from '../cluster/credentials.ts';
import { CLUSTER_FILE } from '../cluster/directory.ts';
import type { Draft } from '../cluster/draft.ts';
import { ENCRYPTION_FILE } from '../cluster/encryption.ts';
import { splitNodeFile } from '../cluster/layout.ts';
import { writeTokenFile } from '../cluster/static-tokens.ts';
import { issuerOf } from '../inventory/chains.ts';
import { readInventory } from '../inventory/inventory.ts';
import { type FoundCertificate, inScope, type Inventory, mainCopy } from '../inventory/model.ts';
import { keyOf } from '../inventory/pairing.ts';
import { isSuperseded } from '../inventory/roles.ts';
import { groupBy } from '../support/collections.ts';
import { PkiError } from '../support/errors.ts';
import { abridge } from '../support/text.ts';
import { certificatePem } from '../x509/certificate.ts';
import { privateKeyPem } from '../x509/keys.ts';
import { draftAdoptedAuthorities, draftAdoptedTokenKey } from './adopt-authorities.ts';
import { type KubeadmSettings, readKubeadmSettings } from './adopt-kubeadm.ts';
import { findLeaves, type FoundLeaves } from './adopt-nodes.ts';
import { draftAdoptedProfile, type Sample } from './adopt-profiles.ts';
import { inferSettings } from './adopt-settings.ts';
import { type ApplyPlan, type ApplyPlanOptions, barePlan } from './apply.ts';
import { firstFile } from './apply-credentials.ts';
import type { Held } from './apply-places.ts';
import { planNewCluster } from './new-authorities.ts';
import { draftClusterFile } from './new-folder.ts';

export interface AdoptionOptions extends ApplyPlanOptions {
  from: string[];
  rootfs?: string;
  tokenKey?: string;
  configOnly?: boolean;
  /** Given by hand, and so ahead of what the files say. */
  settings: Record<string, unknown>;
  now: Date;
}

/** Drafts a cluster folder around the CAs, keys and leaves that a cluster already uses. */
export async function planAdoption(draft: Draft, options: AdoptionOptions): Promise<ApplyPlan> {
  const configurations = new Map(options.from.map((path) => [path, readKubeadmSettings(path)]));
  const kubeadm = [...configurations.values()].find(Boolean);
  const given = options.from.filter((path) => !configurations.get(path));
  const trees = given.length > 0 ? given : treeOf(kubeadm!, options.rootfs);
  const byHand = stated(options.settings);
  const describe = (settings: Record<string, unknown>): Cluster => {
    // One that is there already, from --config-only, may have been corrected by hand.
    if (!draft.read(CLUSTER_FILE) || Object.keys(byHand).length > 0) {
      draftClusterFile(draft, { ...stated(settings), ...byHand }, abridge(options.from));
    }
    return openCluster(draft);
  };

  if (trees.length === 0) {
    const cluster = describe({
      ...kubeadm!.settings,
      nodes: byHand.nodes ?? [firstNode(kubeadm!)],
    });
    const plan = options.configOnly ? barePlan(cluster) : await planNewCluster(cluster, options);
    return {
      ...plan,
      notes: [`${kubeadm!.certificatesDir} holds no CA here, so the CAs are new`, ...plan.notes],
    };
  }

  const inventory = await readInventory(trees, { rootfs: options.rootfs });
  const fault = inventory.problems.find(({ kind }) => kind === 'unreadable');
  if (fault) throw new PkiError('FILE_UNREADABLE', fault.message, { hint: fault.hint });
  const leaves = findLeaves(inventory);
  const inferred = inferSettings(inventory, leaves, {
    ...stated(kubeadm?.settings ?? {}),
    ...byHand,
  });
  const nodes = leaves.nodes.length === 0 && kubeadm ? { nodes: [firstNode(kubeadm)] } : {};
  const cluster = describe({ ...kubeadm?.settings, ...stated(inferred.settings), ...nodes });
  if (options.configOnly) return { ...barePlan(cluster), notes: inferred.notes };

  const notes = [
    ...inferred.notes,
    ...(await draftAdoptedAuthorities(cluster, inventory, options.passphrase)),
  ];
  await draftAdoptedTokenKey(cluster, inventory, options);
  const tokenFile = inventory.files.find(({ kind }) => kind === 'token-file');
  if (tokenFile) writeTokenFile(cluster, tokenFile.bytes, 'adopted');
  const encryption = inventory.uses.find(({ flag }) => flag === 'encryption-provider-config')?.file;
  if (encryption) draft.write(ENCRYPTION_FILE, encryption.bytes, 'adopted');
  draftProfiles(cluster, leaves);

  const offer = offersFrom(inventory, leaves);
  const plan = await planNewCluster(openCluster(draft), { ...options, offer });
  return { ...plan, notes: [...notes, ...leftBehind(inventory, plan), ...plan.notes] };
}

/** Without the values that say nothing. */
function stated(settings: Record<string, unknown>): Record<string, unknown> {
  return Object.fromEntries(
    Object.entries(settings).filter(([, value]) => value && (value as unknown[]).length !== 0),
  );
}

function treeOf({ certificatesDir }: KubeadmSettings, rootfs: string = ''): string[] {
  const folder = join(rootfs, certificatesDir);
  if (!existsSync(join(folder, 'ca.crt'))) return [];
  return [basename(folder) === 'pki' ? dirname(folder) : folder];
}

function firstNode({ node }: KubeadmSettings): object {
  if (!node.address) {
    throw new PkiError(
      'INVALID_CONFIG',
      'the kubeadm configuration gives no localAPIEndpoint.advertiseAddress',
      {
        hint: 'name the nodes too: --control-plane NAME=ADDR',
      },
    );
  }
  const roles = node.hasEtcd ? ['control-plane', 'etcd'] : ['control-plane'];
  return stated({
    name: node.name ?? 'cp-1',
    addresses: [node.address],
    roles,
    extraSANs: node.extraSANs,
  });
}

function draftProfiles(cluster: Cluster, { nodes, shared }: FoundLeaves): void {
  const listed = new Set(cluster.config.nodes.map(({ name }) => name));
  const samples: (Sample & { profile: string })[] = [
    ...Array.from(shared, ([profile, { certificate }]) => ({ profile, certificate })),
    ...nodes
      .filter(({ name }) => listed.has(name))
      .flatMap(({ name, leaves }) =>
        Array.from(leaves, ([profile, { certificate }]) => ({ profile, certificate, node: name })),
      ),
  ];
  for (const [profile, own] of groupBy(samples, (sample) => sample.profile))
    draftAdoptedProfile(cluster, profile, own);
}

function offersFrom(
  inventory: Inventory,
  { nodes, shared }: FoundLeaves,
): (wanted: WantedCredential) => Held | undefined {
  const byNode = new Map(nodes.map(({ name, leaves }) => [name, leaves]));
  return (wanted) => {
    const node = splitNodeFile(firstFile(wanted))?.node ?? '';
    const found = shared.get(wanted.termsId) ?? byNode.get(node)?.get(wanted.termsId);
    const key = found && keyOf(inventory, found);
    if (key?.state !== 'present') return undefined;
    return {
      parsed: found!.certificate,
      certificate: certificatePem(found!.certificate),
      key: privateKeyPem(key.key),
    };
  };
}

function leftBehind(inventory: Inventory, { issued }: ApplyPlan): string[] {
  const adopted = new Set(issued.map(({ sha256 }) => sha256));
  const isLeft = (found: FoundCertificate): boolean => {
    const [{ certificate }, { file }] = [found, mainCopy(found)];
    return (
      !certificate.isCA &&
      !adopted.has(certificate.sha256) &&
      inScope(file) &&
      !isSuperseded(file) &&
      !!issuerOf(inventory, certificate)
    );
  };
  const paths = inventory.certificates.filter(isLeft).map((found) => mainCopy(found).file.path);
  return paths.length > 0
    ? [`not taken over, but still valid; renew and rotate them by their paths: ${abridge(paths)}`]
    : [];
}
