import type { Cluster } from '../../cluster/cluster.ts';
import { destinationFiles, type WantedCredential } from '../../cluster/wanted/credentials.ts';
import type { Draft } from '../../cluster/draft.ts';
import { buildCertificateSpec } from '../../profiles/identity.ts';
import type { OpenKey } from '../../signers/keyring.ts';
import { type ExistingCredential, withParsedCertificate } from '../apply/destinations.ts';
import { isKeyRevoked } from '../revocation/revoked-keys.ts';
import { draftRequest } from './request-file.ts';

// With `externalCA: true`, each leaf waits here between its request and its import.

/** The request lies in a folder that holds no secret, and so can be sent as it is. */
export function pendingFiles({
  destinations,
  identity,
}: WantedCredential): Record<'request' | 'key' | 'certificate', string> {
  const path = destinationFiles(destinations[0]!)[0]!;
  // The one kube-proxy certificate belongs to no node.
  const stem = path.endsWith('/kube-proxy.conf')
    ? 'kube-proxy'
    : path
        .replace(/^nodes\/|\.crt$/g, '')
        .replace(/\.conf$/, '-conf')
        .replace('/pki/', '/')
        .replaceAll('/', '_');
  return {
    request: `requests/${identity.issuer}/${stem}.csr`,
    key: `ca/pending/${stem}.key`,
    certificate: `ca/pending/${stem}.crt`,
  };
}

/** Drafts a request, for `currentKey` if given. A pending request that is still correct is kept. */
export async function draftLeafRequest(
  { draft }: Cluster,
  wanted: WantedCredential,
  currentKey?: string,
): Promise<string> {
  const files = pendingFiles(wanted);
  const open = (content: string): Promise<OpenKey> =>
    draft.keyring.open({ content, place: draft.displayPath(files.key) });
  let pem = draft.readText(files.key) ?? currentKey;
  if (pem === undefined || isKeyRevoked(draft, (await open(pem)).publicKey))
    pem = (await draft.keyring.generate(wanted.keyAlgorithm)).pem;
  const key = await open(pem);
  const spec = buildCertificateSpec(wanted.identity, key.publicKey, wanted.lifetime);
  if (await draftRequest(draft, files.request, spec, key)) {
    draft.write(files.key, pem, 'waits for its certificate');
    draft.write(files.certificate, null, 'its request changed');
  }
  return files.request;
}

/** Returns an imported certificate with its key, and deletes their pending files. */
export function takeImported(
  draft: Draft,
  wanted: WantedCredential,
): ExistingCredential | undefined {
  const files = pendingFiles(wanted);
  const imported = withParsedCertificate({
    certificate: draft.readText(files.certificate),
    key: draft.readText(files.key),
  });
  if (!imported.parsed) return undefined;
  for (const path of Object.values(files)) draft.write(path, null, 'signed and installed');
  return imported;
}
