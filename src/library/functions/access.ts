import { whoami as whoamiOperation } from '../../operations/whoami.ts';
import {
  canI as canIOperation,
  listPermissions as listPermissionsOperation,
} from '../../operations/can-i.ts';
import { whoCan as whoCanOperation } from '../../operations/who-can.ts';
import { guard } from '../guard.ts';
import { boolean, date, requiredOption, signal, string, strings } from '../rules.ts';

const SERVER = {
  dir: string,
  rootfs: string,
  policy: strings,
  authorizationMode: string,
  clientCaFile: string,
  tokenAuthFile: string,
  serviceAccountKeyFiles: strings,
  now: date,
  signal,
};
const CREDENTIAL = { credential: string, context: string, anonymous: boolean };
const ASKER = { ...SERVER, ...CREDENTIAL, as: string, asGroups: strings };
const SCOPE = { namespace: string, allNamespaces: boolean };
const REQUEST = {
  ...SCOPE,
  verb: requiredOption(string),
  resource: requiredOption(string),
  subresource: string,
};

export const whoami = guard(whoamiOperation, { ...SERVER, ...CREDENTIAL });

export const canI = guard(canIOperation, { ...ASKER, ...REQUEST });

export const listPermissions = guard(listPermissionsOperation, { ...ASKER, ...SCOPE });

export const whoCan = guard(whoCanOperation, { ...SERVER, ...REQUEST });
