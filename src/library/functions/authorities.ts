import { requestCertificates as requestCertificatesOperation } from '../../operations/ca/request.ts';
import { importCertificates as importCertificatesOperation } from '../../operations/ca/import.ts';
import {
  encryptKeys as encryptKeysOperation,
  decryptKeys as decryptKeysOperation,
} from '../../operations/ca/encrypt.ts';
import { revoke as revokeOperation } from '../../operations/ca/revoke.ts';
import { ISSUERS } from '../../profiles/schema.ts';
import { guard } from '../guard.ts';
import { arrayOf, boolean, oneOf, requiredOption, strings } from '../rules.ts';
import { CHANGE_RULES } from '../shared-options.ts';

export const requestCertificates = guard(requestCertificatesOperation, {
  ...CHANGE_RULES,
  issuers: arrayOf(oneOf(ISSUERS)),
  extend: boolean,
});

export const importCertificates = guard(importCertificatesOperation, {
  ...CHANGE_RULES,
  paths: requiredOption(strings),
});

export const encryptKeys = guard(encryptKeysOperation, CHANGE_RULES);

export const decryptKeys = guard(decryptKeysOperation, CHANGE_RULES);

export const revoke = guard(revokeOperation, {
  ...CHANGE_RULES,
  certificates: requiredOption(strings),
});
