import type { Draft } from '../../cluster/draft.ts';
import { PUBLIC_MODE } from '../../cluster/layout.ts';
import { unlessDamaged } from '../../support/errors.ts';
import { readPemBlocks } from '../../x509/pem.ts';
import type { CertificateRequest } from '../../x509/request.ts';
import type { CertificateSpec } from '../../x509/sign.ts';
import type { Signer } from '../../x509/signer.ts';
import { refuseRevokedKey } from '../revocation/revoked-keys.ts';

/** A request in `requests/`, unless it is absent or damaged. */
export async function readDraftRequest(
  draft: Draft,
  path: string,
): Promise<CertificateRequest | undefined> {
  const { readRequest } = await import('../../x509/request.ts');
  return unlessDamaged(() => readRequest(draft.read(path) ?? ''));
}

/** Drafts a request, unless an identical one is pending. Returns whether it wrote one. */
export async function draftRequest(
  draft: Draft,
  path: string,
  { subject, extensions }: Pick<CertificateSpec, 'subject' | 'extensions'>,
  key: Signer,
): Promise<boolean> {
  refuseRevokedKey(draft, key.publicKey, draft.displayPath(path));
  const { createRequest, parseRequest } = await import('../../x509/request.ts');
  const request = await createRequest(subject, extensions, key);
  const { body } = parseRequest(readPemBlocks(request)[0]!.der);
  if ((await readDraftRequest(draft, path))?.body.equals(body)) return false;
  draft.write(path, request, 'to be signed', { mode: PUBLIC_MODE });
  return true;
}
