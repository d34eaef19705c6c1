import type { Keyring } from '../../signers/keyring.ts';
import { keyAtPath, loadKey } from '../../signers/load.ts';
import { chainAbove } from '../../x509/chain.ts';
import { readCertificateFile } from '../../x509/key-files.ts';
import type { ChainedIssuer } from '../../x509/sign.ts';

/** A CA that is named by its two files. The certificate's file may hold the CAs above it too. */
export async function issuerFromFiles(
  keyring: Keyring,
  certificatePath: string,
  keyPath: string,
): Promise<ChainedIssuer> {
  const [certificate, ...others] = readCertificateFile(certificatePath);
  const owner = { publicKey: certificate.publicKey, path: certificatePath };
  const key = await loadKey(keyring, keyAtPath(keyPath), owner);
  return { certificate, key, above: chainAbove(certificate, others) };
}
