import { type AuthorityName, servesAs } from '../kubernetes/trust-domains.ts';
import type { RenewedCertificate } from '../lifecycle/reissue/reissue.ts';
import type { ChangedFile } from '../cluster/draft.ts';
import { addDerivedFiles, draftedWrites, listChanges } from '../lifecycle/reissue/changed-files.ts';
import { planStage, type StagePlan } from '../lifecycle/rotate/plan.ts';
import { type CutOff, findCutOff } from '../lifecycle/rotate/cut-off.ts';
import type { LiveOptions, ServerCheck } from '../lifecycle/rotate/live.ts';
import { noteChange } from '../lifecycle/rotate/note.ts';
import {
  describeStillTrusted,
  findStillTrusted,
  type StillTrusted,
} from '../lifecycle/rotate/still-trusted.ts';
import { stageRollout } from '../lifecycle/rotate/rollout.ts';
import {
  nextStageCommand,
  type RotationKind,
  type RotationStep,
  type StageReached,
} from '../lifecycle/rotate/state.ts';
import {
  readSavedRollout,
  type SavedRollout,
  savedRolloutChange,
} from '../lifecycle/rotate/saved-rollout.ts';
import type { Rollout } from '../rollout/model.ts';
import { pkiCommand } from '../support/command-line.ts';
import { parseLifetime } from '../support/duration.ts';
import { at, PkiError } from '../support/errors.ts';
import { didYouMean } from '../support/did-you-mean.ts';
import { option, suggest } from '../support/wording.ts';
import { changeTree, type TreeOptions } from '../transaction/change-tree.ts';
import { summarizeStage, discoveryHash, reportedKeys } from '../lifecycle/rotate/outcome.ts';

export interface RotateOptions extends TreeOptions, LiveOptions {
  /** Goes on although something would be cut off or missed. */
  force?: boolean;
  /** First checks that the previous stage has reached the running servers. */
  live?: boolean;
}

export interface RotateCAOptions extends RotateOptions {
  /** For `start`: the one CA to replace. Default: all. */
  issuer?: AuthorityName;
  /** For `start`: the new CAs' lifetime, such as `10y`. Default: cluster.yaml's, or the old CA's. */
  caExpiry?: string;
  /** Nodes with `join: token` whose kubelets have joined again since the last stage, or `all`. */
  rejoined?: string[];
}

export interface RotateServiceAccountOptions extends RotateOptions {
  /** For `start`: the key that signs tokens now, where no manifest or unit names it. */
  key?: string;
}

export interface RotateResult {
  kind: RotationKind;
  step: RotationStep;
  /** Where the rotation stands now. */
  stage: StageReached;
  /**
   * The stage was refused because of `cutOff`, or `servers` that are not ready. Nothing was
   * written.
   */
  refused: boolean;
  /** The old and new keys, each as the SHA-256 of its public key. */
  keys: { authorities: AuthorityName[]; from: string; to: string }[];
  files: ChangedFile[];
  reissued: RenewedCertificate[];
  cutOff: CutOff[];
  /** After the last stage: the other CAs or token keys that the files go on trusting. */
  stillTrusted: StillTrusted[];
  /** What `live` found. */
  servers: ServerCheck[];
  rollout: Rollout;
  /** For `kubeadm join --discovery-token-ca-cert-hash`: of the cluster CA that will remain. */
  joinHash: string | undefined;
  /** The command to run once all is rolled out. */
  next: string | undefined;
  notes: string[];
  dryRun: boolean;
}

/**
 * Takes one step in replacing CAs: `start` (trust old and new), `switch` (sign with the new, and
 * reissue), `finish` (drop the old), or `abort`, which from `switch` takes two runs. Roll each out
 * before the next. A step out of order throws `ROTATION_STAGE`.
 */
export function rotateCA(step: RotationStep, options: RotateCAOptions = {}): Promise<RotateResult> {
  return rotate('ca', step, options);
}

/** The same for the service-account key: publish the new one, sign with it, retire the old. */
export function rotateServiceAccountKey(
  step: RotationStep,
  options: RotateServiceAccountOptions = {},
): Promise<RotateResult> {
  return rotate('sa', step, options);
}

/** The roll-out that the last stage of a rotation returned. Throws `NOT_FOUND` if none was saved. */
export function lastRotationRollout(
  kind: RotationKind,
  options: TreeOptions = {},
): Promise<SavedRollout> {
  return changeTree({ ...options, dryRun: true }, { movesKeys: true }, async (tree) => {
    const saved = readSavedRollout(tree.stateDir, kind);
    const current = tree.rotations.find((each) => each.kind === kind);
    // After an earlier release or a restored backup, the saved one may be of another stage.
    if (!saved || (current ? current.stage !== saved.stage : saved.next !== undefined)) {
      const what = current ? `the stage "${current.stage}"` : `rotate ${kind}`;
      throw new PkiError(
        'NOT_FOUND',
        `${tree.displayPath(tree.stateDir)}: holds no roll-out of ${what}`,
        {
          hint:
            current &&
            `once every node has its files, and has restarted: ${suggest(nextStageCommand(current))}`,
        },
      );
    }
    return { result: saved, changes: { command: `rotate ${kind} show`, summary: '', files: [] } };
  });
}

type AnyRotateOptions = RotateCAOptions & RotateServiceAccountOptions;

const STEPS: RotationStep[] = ['start', 'switch', 'finish', 'abort'];

async function rotate(
  kind: RotationKind,
  step: RotationStep,
  options: AnyRotateOptions,
): Promise<RotateResult> {
  checkUsage(step, options);
  const { caExpiry, force = false, rejoined = [], dryRun = false } = options;
  const lifetime =
    caExpiry === undefined ? undefined : at(option('caExpiry'), () => parseLifetime(caExpiry));
  return changeTree<RotateResult>(options, { movesKeys: true }, async (given) => {
    const stage = await planStage(given, kind, step, { ...options, lifetime });
    const { reissue, rotation, move, before: previousRotation } = stage;
    const { tree, notes } = reissue;
    const { draft } = tree;
    checkIssuer(options.issuer, stage);
    const cutOff = kind === 'ca' && move === 'drop' ? findCutOff(reissue, rotation, rejoined) : [];
    const servers = options.live
      ? await (
          await import('../lifecycle/rotate/live.ts')
        ).checkServers(reissue, previousRotation!, move, options)
      : [];
    const refused = !force && (cutOff.length > 0 || servers.some(({ ready }) => !ready));
    const keys = reportedKeys(stage);
    const common = { kind, step, refused, keys, cutOff, servers, dryRun };
    const command = `rotate ${kind} ${step}`;
    if (refused) {
      const nothing = { files: [], reissued: [], rollout: [], notes: [], joinHash: undefined };
      const result = {
        ...common,
        ...nothing,
        stillTrusted: [],
        stage: previousRotation!.stage,
        next: suggest(`rotate ${kind} ${step}`),
      };
      return { result, changes: { command, summary: 'refused', files: [] } };
    }

    await reissue.editor.writeTo(draft);
    await addDerivedFiles(reissue);
    const changes = draftedWrites(tree);
    const ongoing = move === 'drop' ? undefined : rotation;
    const ending = step === 'finish' ? 'finished' : 'aborted';
    const stillTrusted = ongoing ? [] : await findStillTrusted(tree, rotation);
    // In a partly restored tree, an abort takes back the CAs of one stage at a time.
    const hasMoreToAbort = tree.rotations.some(
      (other) => other.kind === kind && other !== previousRotation,
    );
    const next = ongoing
      ? nextStageCommand(ongoing)
      : hasMoreToAbort
        ? (`rotate ${kind} abort` as const)
        : undefined;
    const result: RotateResult = {
      ...common,
      stillTrusted,
      stage: ongoing?.stage ?? ending,
      files: listChanges(tree, changes),
      reissued: reissue.renewed.sort((a, b) => (a.path < b.path ? -1 : 1)),
      rollout: stageRollout(tree, { ...stage, changes }),
      joinHash: discoveryHash(stage),
      next: next && suggest(next),
      notes: [
        ...notes,
        ...stillTrusted.map(describeStillTrusted),
        ...reissue.skipped.map(
          ({ path, reason, fix }) => `${path}: not reissued: ${reason}${fix ? `; ${fix}` : ''}`,
        ),
      ],
    };
    const saved = savedRolloutChange(tree.stateDir, {
      kind,
      stage: result.stage,
      since: tree.now.toISOString(),
      workingDir: process.cwd(),
      rollout: result.rollout,
      next: result.next,
    });
    const files = [...changes, noteChange(tree.stateDir, kind, ongoing), saved];
    const undoHint = ongoing
      ? `servers may have taken this stage; the safe way back is: ${pkiCommand({}, `rotate ${kind} abort`)}`
      : `to replace it once more: ${pkiCommand({}, `rotate ${kind} start`)}`;
    return {
      result,
      changes: {
        command,
        summary: summarizeStage(result),
        files,
        events: draft.events,
        undoable: false,
        undoHint,
      },
    };
  });
}

function checkUsage(step: RotationStep, options: AnyRotateOptions): void {
  if (!STEPS.includes(step))
    throw new PkiError('USAGE', `unknown stage "${step}"`, { hint: didYouMean(step, STEPS) });
  const usageProblem =
    (step !== 'start' && options.caExpiry !== undefined && `${option('caExpiry')} is for start`) ||
    (step !== 'start' && options.key !== undefined && `${option('key')} is for start`) ||
    (step === 'start' && options.live && `${option('live')} is for the stages after start`) ||
    (['start', 'switch'].includes(step) &&
      options.rejoined?.length &&
      `${option('rejoined')} is for finish and abort`) ||
    (!options.live &&
      (options.servers?.length || options.etcdServers?.length) &&
      `${option('servers')} and ${option('etcdServers')} have no effect without ${option('live')}`);
  if (usageProblem) throw new PkiError('USAGE', usageProblem);
}

/** After `start`, `--issuer` can only confirm what is being replaced. */
function checkIssuer(issuer: AuthorityName | undefined, { rotation: { keys } }: StagePlan): void {
  if (!issuer || keys.every(({ authorities }) => servesAs(authorities, issuer))) return;
  const rotatingCAs = keys.flatMap(({ authorities }) => authorities).join(', ');
  throw new PkiError(
    'ROTATION_STAGE',
    `${option('issuer')} ${issuer}: the rotation under way is of: ${rotatingCAs}`,
    {
      hint: `leave out ${option('issuer')}: each stage moves all the CAs that start chose`,
    },
  );
}
