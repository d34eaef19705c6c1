import { addUser as addUserOperation } from '../../operations/user/add.ts';
import { listUsers as listUsersOperation } from '../../operations/user/list.ts';
import { removeUser as removeUserOperation } from '../../operations/user/remove.ts';
import { guard, guardSync } from '../guard.ts';
import { boolean, date, requiredOption, string, strings } from '../rules.ts';
import { CHANGE_RULES } from '../shared-options.ts';

const GRANTS = {
  roles: strings,
  clusterRoles: strings,
  verbs: strings,
  resources: strings,
  resourceNames: strings,
  namespaces: strings,
  clusterWide: boolean,
};

export const addUser = guard(addUserOperation, {
  ...CHANGE_RULES,
  ...GRANTS,
  name: requiredOption(string),
  groups: strings,
  expiry: string,
  csr: string,
  createNamespace: boolean,
  allowSystem: boolean,
  samePerson: boolean,
});

export const listUsers = guardSync(listUsersOperation, { dir: string, now: date });

export const removeUser = guard(removeUserOperation, {
  ...CHANGE_RULES,
  name: requiredOption(string),
});
