import type { RotationKind, RotationStep } from '../../lifecycle/rotate/state.ts';
import { renew as renewOperation } from '../../operations/renew.ts';
import {
  lastRotationRollout as lastRotationRolloutOperation,
  rotateCA as rotateCAOperation,
  rotateServiceAccountKey as rotateServiceAccountKeyOperation,
} from '../../operations/rotate.ts';
import { history as historyOperation } from '../../operations/history.ts';
import { undo as undoOperation } from '../../operations/undo.ts';
import { AUTHORITY_NAMES } from '../../kubernetes/trust-domains.ts';
import { guard, guardSync, guardWithArgument } from '../guard.ts';
import { boolean, oneOf, signal, string, strings } from '../rules.ts';
import { CHANGE_RULES, onProgress, PATH_RULES } from '../shared-options.ts';

const TREE = { ...CHANGE_RULES, ...PATH_RULES, stateDir: string, kubeconfig: string };
const ROTATE = { ...TREE, force: boolean, live: boolean, servers: strings, etcdServers: strings };
const STEP = oneOf<RotationStep>(['start', 'switch', 'finish', 'abort']);
const HISTORY = { path: string, dir: string, stateDir: string };

export const renew = guard(renewOperation, {
  ...TREE,
  all: boolean,
  within: string,
  expiry: string,
  rekey: boolean,
  includeCA: boolean,
  caExpiry: string,
});

export const rotateCA = guardWithArgument(rotateCAOperation, ['step', STEP], {
  ...ROTATE,
  issuer: oneOf(AUTHORITY_NAMES),
  caExpiry: string,
  rejoined: strings,
});

export const rotateServiceAccountKey = guardWithArgument(
  rotateServiceAccountKeyOperation,
  ['step', STEP],
  { ...ROTATE, key: string },
);

export const lastRotationRollout = guardWithArgument(
  lastRotationRolloutOperation,
  ['kind', oneOf<RotationKind>(['ca', 'sa'])],
  TREE,
);

export const history = guardSync(historyOperation, HISTORY);

export const undo = guard(undoOperation, { ...HISTORY, dryRun: boolean, onProgress, signal });
