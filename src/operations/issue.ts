import { existsSync } from 'node:fs';
import { join, relative, resolve } from 'node:path';
import { readAuthority } from '../cluster/authorities.ts';
import { openCluster } from '../cluster/cluster.ts';
import { CLUSTER_FILE, clusterDir } from '../cluster/directory.ts';
import { revokedKeyGate } from '../lifecycle/revocation/ca-in-files.ts';
import { recordIssued } from '../lifecycle/reissue/record-events.ts';
import type { IssuerName } from '../profiles/schema.ts';
import type { FileChange } from '../store/changes.ts';
import { writeOutput, writeOutputFrom } from '../store/output.ts';
import { getOrAdd } from '../support/collections.ts';
import { PkiError } from '../support/errors.ts';
import { option } from '../support/wording.ts';
import { isSelfSigned } from '../x509/certificate.ts';
import { changeCluster, type ChangeOptions } from '../transaction/change-cluster.ts';
import { checkOutputPrefix } from '../lifecycle/issue/output-prefix.ts';
import {
  type CertificateOptions,
  type IssueResult,
  type SigningCA,
  signAll,
  outputPaths,
} from '../lifecycle/issue/batch.ts';
import { issuerFromFiles } from '../lifecycle/issue/issuer-from-files.ts';
import { chooseKeyring } from '../signers/choose.ts';
import { refuseRevokedKey } from '../lifecycle/revocation/revoked-keys.ts';

export interface SigningOptions extends ChangeOptions {
  /** The paths of another CA's certificate and key, to sign with instead of the cluster's. */
  caCert?: string;
  caKey?: string;
  overwrite?: boolean;
}

/** Issues one certificate. Throws `FILE_EXISTS` rather than replace a file, unless `overwrite`. */
export async function issue(options: CertificateOptions & SigningOptions): Promise<IssueResult> {
  return (await issueMany([options], options))[0]!;
}

/** Issues many certificates, with one reading of the CA and one flush. Writes all, or none. */
export async function issueMany(
  requests: CertificateOptions[],
  options: SigningOptions = {},
): Promise<IssueResult[]> {
  for (const { out } of requests) checkOutputPrefix(out, options);
  // Check the output paths first, so that nothing is signed if a file already exists.
  const outputs = requests
    .flatMap(outputPaths)
    .map((path) => ({ path: resolve(path), content: '' }));
  await writeOutput(outputs, { ...options, dryRun: true });
  const usesClusterCA = options.caCert === undefined && options.caKey === undefined;
  return (usesClusterCA ? issueInCluster : issueWithFiles)(requests, options);
}

/** Records the certificates before it writes their files, so that none exists unrecorded. */
async function issueInCluster(
  requests: CertificateOptions[],
  options: SigningOptions,
): Promise<IssueResult[]> {
  const files: FileChange[] = [];
  const { results } = await changeCluster(options, { command: 'issue' }, async (draft) => {
    const load = async (issuer: IssuerName): Promise<SigningCA> => {
      const authority = readAuthority(draft, issuer);
      return {
        certificate: authority.certificate,
        signer: await authority.signer(),
        chain: authority.servedChain,
      };
    };
    const loaded = new Map<IssuerName, Promise<SigningCA>>();
    const results = await signAll(requests, options, {
      cluster: openCluster(draft),
      keyring: draft.keyring,
      caFor: (issuer) => getOrAdd(loaded, issuer, () => load(issuer)),
      checkKey: (publicKey, holder) => refuseRevokedKey(draft, publicKey, holder),
      addFile: (file) => files.push(file),
      take({ result, certificate, issuer }) {
        recordIssued(draft, certificate, issuer, relative(draft.dir, result.files[0]!));
      },
    });
    await writeOutput(files, { ...options, dryRun: true });
    return { results };
  });
  await writeOutput(files, options);
  return results;
}

/**
 * Signs with a CA given as files. Nothing is recorded, so files are staged while signing goes on.
 */
async function issueWithFiles(
  requests: CertificateOptions[],
  options: SigningOptions,
): Promise<IssueResult[]> {
  const { caCert, caKey } = options;
  const keyring = chooseKeyring(options);
  if (caCert === undefined || caKey === undefined || requests.some(({ issuer }) => issuer)) {
    throw new PkiError(
      'USAGE',
      `give either ${option('issuer')}, or both ${option('caCert')} and ${option('caKey')}`,
    );
  }
  const signer = await issuerFromFiles(keyring, caCert, caKey);
  const { certificate, above } = signer;
  const chain = [certificate, ...above].filter((link) => !isSelfSigned(link));
  const ca = { certificate, signer: { ...signer, isTrustUnknown: true }, chain };
  const dir = clusterDir(options.dir);
  const cluster = existsSync(join(dir, CLUSTER_FILE)) ? openCluster(dir) : undefined;
  const refuseRevoked = revokedKeyGate([caCert, caKey], dir);
  let results: IssueResult[] = [];
  await writeOutputFrom(
    2 * requests.length,
    async (add) => {
      const batch = {
        cluster,
        keyring,
        caFor: async () => ca,
        addFile: (file: FileChange): void => add([file]),
        checkKey: refuseRevoked,
      };
      results = await signAll(requests, options, batch);
    },
    options,
  );
  return results;
}
