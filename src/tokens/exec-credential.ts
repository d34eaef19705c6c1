import { PkiError } from '../support/errors.ts';

export const EXEC_API_VERSIONS = [
  'client.authentication.k8s.io/v1',
  'client.authentication.k8s.io/v1beta1',
] as const;

/** What a client-go exec plugin prints. */
export interface ExecCredential {
  apiVersion: string;
  kind: 'ExecCredential';
  status: { expirationTimestamp: string; clientCertificateData: string; clientKeyData: string };
}

/** The version in which to answer a client that set `KUBERNETES_EXEC_INFO` to `execInfo`. */
export function requestedVersion(execInfo: string | undefined): string {
  if (!execInfo) return EXEC_API_VERSIONS[0];
  let asked: unknown;
  try {
    asked = (JSON.parse(execInfo) as { apiVersion?: unknown }).apiVersion;
  } catch (cause) {
    throw new PkiError('INVALID_SYNTAX', 'KUBERNETES_EXEC_INFO: not a JSON object', { cause });
  }
  const version = EXEC_API_VERSIONS.find((known) => known === asked);
  if (version) return version;
  throw new PkiError('UNSUPPORTED', `KUBERNETES_EXEC_INFO: unknown apiVersion "${String(asked)}"`, {
    hint: `set the kubeconfig's exec.apiVersion to ${EXEC_API_VERSIONS[0]}`,
  });
}
