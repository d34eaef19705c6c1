import { requestCertificates as requestCertificatesOperation } from '../../operations/ca/request.ts';
import { importCertificates as importCertificatesOperation } from '../../operations/ca/import.ts';
import {
  encryptKeys as encryptKeysOperation,
  decryptKeys as decryptKeysOperation,
} from '../../operations/ca/encrypt.ts';
import { revoke as revokeOperation } from '../../operations/ca/revoke.ts';
import { ISSUERS } from '../../profiles/schema.ts';
import { guard } from '../guard.ts';
import { arrayOf, boolean, oneOf, required, strings } from '../rules.ts';
import { CHANGE } from '../shared-options.ts';

export const requestCertificates = guard(requestCertificatesOperation, {
  ...CHANGE,
  issuers: arrayOf(oneOf(ISSUERS)),
  extend: boolean,
});

export const importCertificates = guard(importCertificatesOperation, {
  ...CHANGE,
  paths: required(strings),
});

export const encryptKeys = guard(encryptKeysOperation, CHANGE);

export const decryptKeys = guard(decryptKeysOperation, CHANGE);

export const revoke = guard(revokeOperation, { ...CHANGE, certificates: required(strings) });
