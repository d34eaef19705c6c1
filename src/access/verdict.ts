import { option } from '../support/wording.ts';
import type { UserInfo } from './model.ts';

export type AuthenticationMethod =
  'certificate' | 'static-token' | 'service-account-token' | 'bootstrap-token' | 'anonymous';

export interface Accepted {
  status: 'accepted';
  identity: UserInfo;
  method: AuthenticationMethod;
  /** Conditions that must also be true, but that the available files cannot confirm. */
  assumptions: string[];
  /** Who really sends the request, if `identity` is impersonated. */
  impersonator?: string;
}

export interface NotAccepted {
  /** `unauthorized` is a 401; `forbidden` is the 403 for an impersonation that is not allowed. */
  status: 'unauthorized' | 'forbidden' | 'unknown';
  reason: string;
  hint?: string;
}

/** The API server's response to a credential. */
export type Verdict = Accepted | NotAccepted;

export const nameClusterHint = (): string =>
  `name the cluster folder, or a control plane's /etc/kubernetes, with ${option('dir')}`;

export function accepted(
  method: AuthenticationMethod,
  identity: UserInfo,
  ...assumptions: string[]
): Accepted {
  return { status: 'accepted', method, identity, assumptions };
}

export function unauthorized(reason: string, hint?: string): NotAccepted {
  return { status: 'unauthorized', reason, hint };
}

export function unknown(reason: string, hint?: string): NotAccepted {
  return { status: 'unknown', reason, hint };
}
