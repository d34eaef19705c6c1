import type { PemContainer } from '../../inventory/model.ts';
import type { AuthorityName } from '../../kubernetes/trust-domains.ts';
import type { CommandName } from '../../support/command-line.ts';

export type RotationKind = 'ca' | 'sa';
export type RotationStep = 'start' | 'switch' | 'finish' | 'abort';

/**
 * Old and new are both trusted in each stage. The new one signs in `switched` alone; `reverted`
 * is half of an abort, with the old one signing again.
 */
export type RotationStage = 'started' | 'switched' | 'reverted';

/** Where a rotation stands after a step. */
export type StageReached = RotationStage | 'finished' | 'aborted';

/** One key that is being replaced. Its paths are absolute. */
export interface RotatedKey {
  /** The CA's roles. It is empty for the service-account key. */
  authorities: AuthorityName[];
  /** The SHA-256 of each SubjectPublicKeyInfo, in hex. */
  from: string;
  to: string;
  /** The standby key, which does not sign, is stored at `STEM-next.*` or `STEM-previous.*`. */
  stem: string;
  /** Other places that have a copy of the standby key. */
  otherStems: string[];
  /** The new one was supplied, not made by `start`, so `abort` keeps its files. */
  supplied?: boolean;
  /** The name of the CA's or TLS key file that signed tokens until now, and is left as it is. */
  shared?: string;
  /** Where the key that signs belongs, if it is damaged or away. */
  lostKeyFile?: string;
}

export interface Rotation {
  kind: RotationKind;
  stage: RotationStage;
  /** When it entered that stage, in ISO 8601. */
  since: string;
  keys: RotatedKey[];
  /** The nodes' folders that `start` covered, outside a cluster folder. */
  paths: string[];
  /** The files do not show the service-account key, and the user has said that it is none of them. */
  tokenKeyApart?: boolean;
}

/** The command to run next, once the current stage is rolled out. */
export function nextStageCommand({ kind, stage }: Pick<Rotation, 'kind' | 'stage'>): CommandName {
  const nextStep = { started: 'switch', switched: 'finish', reverted: 'abort' } as const;
  return `rotate ${kind} ${nextStep[stage]}`;
}

/** The fingerprints of the key that signs in this stage, and of the one that is only trusted. */
export function signingAndStandbyKeys(
  { from, to }: Pick<RotatedKey, 'from' | 'to'>,
  stage: RotationStage,
): SigningAndStandby<string> {
  return stage === 'switched' ? { signing: to, standby: from } : { signing: from, standby: to };
}

export interface SigningAndStandby<T> {
  signing: T;
  standby: T;
}

/** Whether a file is where a rotation keeps the CA or key that does not sign. */
export const isStandbyFile = (path: string): boolean =>
  /-(next|previous)(-chain)?\.(crt|key)$/.test(path);

/** Whether a file is a copy of the signing CA alone, made for the controller manager. */
export const isSignerFile = (path: string): boolean => path.endsWith('-signer.crt');

/** The first line of a standby file after half an abort. Nothing else tells that from `started`. */
export const REVERTED_MARK = 'The rotation to this key was reverted.\n';

/** What a stage writes above the PEM block in its standby file. */
export const standbyHeading = (stage: RotationStage): string =>
  stage === 'reverted' ? REVERTED_MARK : '';

export const keyFileStem = (keyFile: string): string =>
  keyFile.replace(/([-_.]key)?\.(key|pem|der)$/, '');

/** Whether a container may hold only one CA, like the controller manager's signing file. */
export function isSignerOnly({ uses, file, embedded, encoding }: PemContainer): boolean {
  if (uses.some(({ purpose }) => purpose === 'trust')) return encoding === 'der';
  return encoding === 'der' || (!embedded && isSignerFile(file.names[0]!));
}
