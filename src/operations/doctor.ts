import { examine } from '../doctor/examine.ts';
import { type Explanation, explain, recognize } from '../doctor/explain.ts';
import type { Finding } from '../doctor/rule.ts';
import { RULES } from '../doctor/rules/index.ts';
import { probeEndpoints } from '../doctor/live.ts';
import { readDoctorContext } from '../doctor/context.ts';
import { readInventory } from '../inventory/inventory.ts';
import { PkiError, unlessDamaged } from '../support/errors.ts';
import type { Progress } from '../support/progress.ts';
import { type PathOptions, pathsOrDefault } from '../transaction/paths.ts';
import type { Abortable } from '../support/abort.ts';
import { withoutSecrets } from '../support/secrets.ts';

export interface DoctorOptions extends PathOptions, Abortable {
  /** A line from a log or from kubectl. Only the findings that would cause it are reported. */
  error?: string;
  /** Also connect to the cluster's endpoints, and compare what they serve with the files. */
  live?: boolean;
  now?: Date;
  onProgress?: Progress;
}

export interface DoctorReport {
  /** No finding is an error. */
  ok: boolean;
  /** Errors, then warnings, then notes. */
  findings: Finding[];
  /** Why each rule among the findings matters. */
  reasons: Record<string, string>;
  /** What the pasted error means. */
  error?: Explanation;
  examined: { files: number; certificates: number; endpoints: number };
}

/**
 * Finds what is broken or unsafe in any cluster's credentials, each with its fix. Writes nothing,
 * asks for no passphrase, and connects only with `live`. Throws if a path does not exist or holds
 * no credential, or if `error` is not a message that it knows.
 */
export async function doctor(options: DoctorOptions = {}): Promise<DoctorReport> {
  const { rootfs, onProgress, now = new Date() } = options;
  const pasted = options.error === undefined ? undefined : recognize(options.error);
  // An error can be explained without any files.
  const areFilesOptional = pasted && options.dir === undefined;
  const paths = areFilesOptional
    ? (unlessDamaged(() => pathsOrDefault(options)) ?? [])
    : pathsOrDefault(options);
  const inventory = await readInventory(paths, { rootfs, onProgress });
  const context = await readDoctorContext(inventory, { now, paths, rootfs });
  if (options.live) await probeEndpoints(context, onProgress);

  const all = await examine(context);
  const files = context.files.filter(({ kind }) => kind !== 'other');
  if (!pasted && all.length === 0 && files.length === 0) {
    throw new PkiError('NOT_FOUND', `${paths.join(', ')}: holds no credential to examine`, {
      hint: 'name a cluster folder, /etc/kubernetes, or a folder of certificates',
    });
  }
  const { findings, error } = pasted
    ? await explain(context, pasted, all)
    : { findings: all, error: undefined };
  const reportedRules = new Set(findings.map(({ rule }) => rule));
  return {
    ok: findings.every(({ severity }) => severity !== 'error'),
    findings: withoutSecrets(findings),
    reasons: Object.fromEntries(
      RULES.filter(({ id }) => reportedRules.has(id)).map(({ id, reason }) => [id, reason]),
    ),
    error: withoutSecrets(error),
    examined: {
      files: files.length,
      certificates: context.certificates.length,
      endpoints: context.served.size,
    },
  };
}
