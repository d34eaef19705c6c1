import { existsSync } from 'node:fs';
import { type Cluster, openCluster } from '../../cluster/cluster.ts';
import { authorityFiles, nextAuthorityFiles } from '../../cluster/layout.ts';
import { readInventory } from '../../inventory/inventory.ts';
import { mainCopy } from '../../inventory/model.ts';
import { type ApplyPlan, filesOnlyPlan, planApply } from '../../lifecycle/apply/plan.ts';
import { Delivery } from '../../lifecycle/outside-ca/delivery.ts';
import { draftAuthorityImport, type ImportedAuthority } from '../../lifecycle/outside-ca/import.ts';
import { draftLeafImport } from '../../lifecycle/outside-ca/import-leaves.ts';
import { planNewCluster } from '../../lifecycle/apply/new-authorities.ts';
import { ISSUERS } from '../../profiles/schema.ts';
import { makePrivate } from '../../store/folder.ts';
import { PkiError } from '../../support/errors.ts';
import { abridge } from '../../support/text.ts';
import { suggest } from '../../support/wording.ts';
import type { ApplyResult } from '../apply.ts';
import { changeCluster, type ChangeOptions } from '../../transaction/change-cluster.ts';
import { successorRollout } from '../../lifecycle/outside-ca/rollout.ts';
import { reportFolderChange } from '../../transaction/folder-change.ts';

export interface ImportOptions extends ChangeOptions {
  /** Files or folders with the signed certificates and their chain up to the root, in any order. */
  paths: string[];
}

export interface ImportResult extends ApplyResult {
  authorities: ImportedAuthority[];
}

/** Checks what an outside CA signed, installs it, and applies. Installs nothing if any of it is wrong. */
export async function importCertificates(options: ImportOptions): Promise<ImportResult> {
  const { paths, now = new Date() } = options;
  const delivery = await readDelivery(paths);
  const result = await changeCluster(options, { command: 'ca import' }, async (draft) => {
    const cluster = openCluster(draft);
    let authorities: ImportedAuthority[] = [];
    if (cluster.config.externalCA) draftLeafImport(cluster, delivery, now);
    else authorities = await draftAuthorityImport(cluster, delivery, { ...options, now });
    if (!delivery.isAnyClaimed) {
      throw new PkiError(
        'KEY_MISMATCH',
        `${abridge(paths)}: no certificate here answers a request in ${draft.displayPath('requests')}`,
        { hint: `each must be for the key of a request; ${suggest('ca request')} writes those` },
      );
    }
    const plan = await planAfterImport(cluster, { ...options, now });
    const unclaimed = delivery.unclaimedFiles();
    if (unclaimed.length > 0)
      plan.notes.push(`not imported, as no request has their keys: ${abridge(unclaimed)}`);
    const rollout = [...plan.rollout, ...successorRollout(draft.dir, authorities)];
    return { ...reportFolderChange(plan), rollout, authorities };
  });
  if (!options.dryRun) makePrivate(result.dir);
  return result;
}

async function readDelivery(paths: string[]): Promise<Delivery> {
  const { certificates, problems } = await readInventory(paths, { nearby: false });
  if (problems[0])
    throw new PkiError('INVALID_CERTIFICATE', problems[0].message, { hint: problems[0].hint });
  return new Delivery(
    new Map(certificates.map((found) => [found.certificate, mainCopy(found).file.path])),
  );
}

async function planAfterImport(
  cluster: Cluster,
  options: ImportOptions & { now: Date },
): Promise<ApplyPlan> {
  const { draft, applied, config } = cluster;
  if (config.externalCA || applied.name || existsSync(draft.displayPath('nodes')))
    return planApply(cluster, options);
  const pendingRequests = ISSUERS.filter(
    (issuer) => !draft.read(authorityFiles(issuer).certificate),
  )
    .map(nextAuthorityFiles)
    .filter(({ key }) => draft.read(key));
  if (pendingRequests.length > 0)
    return filesOnlyPlan(
      cluster,
      pendingRequests.map(({ request }) => request),
    );
  // A CA for which no request was written is created self-signed.
  return planNewCluster(cluster, options);
}
