import type { Cluster } from '../cluster/cluster.ts';
import {
  authorityFiles,
  PUBLIC_MODE,
  SERVICE_ACCOUNT_KEY,
  SERVICE_ACCOUNT_PUBLIC_KEYS,
} from '../cluster/layout.ts';
import { chainOf, issuerOf } from '../inventory/chains.ts';
import { type FoundCertificate, type Inventory, mainCopy } from '../inventory/model.ts';
import { keyOf, keysFor, tokenKeys } from '../inventory/pairing.ts';
import { authoritiesOf } from '../inventory/roles.ts';
import { ISSUERS, type IssuerName } from '../profiles/schema.ts';
import { unique } from '../support/collections.ts';
import { PkiError } from '../support/errors.ts';
import { readBytes } from '../support/files.ts';
import { certificatePem } from '../x509/certificate.ts';
import { checkKey, type Passphrase, unlockKey } from '../x509/key-files.ts';
import { privateKeyPem, publicKeyPem } from '../x509/keys.ts';

/** Copies the tree's CAs into `ca/`, and says what it had to decide. */
export async function draftAdoptedAuthorities(
  cluster: Cluster,
  inventory: Inventory,
  passphrase?: Passphrase,
): Promise<string[]> {
  const { draft, config } = cluster;
  const notes: string[] = [];
  const ownOf = (issuer: IssuerName): FoundCertificate[] => {
    const named = inventory.certificates.filter((found) => authoritiesOf(found).includes(issuer));
    // An outside root in the same bundle is not the cluster's own.
    return named.filter(
      (found) => !named.some((other) => issuerOf(inventory, other.certificate) === found),
    );
  };
  const signers = unique(
    inventory.certificates
      .filter(({ certificate }) => !certificate.isCA)
      .flatMap(({ certificate }) => issuerOf(inventory, certificate) ?? []),
  );
  const main = ownOf('cluster').length > 0 ? ownOf('cluster') : signers.length === 1 ? signers : [];
  if (main.length === 0) {
    throw new PkiError(
      'CA_MISSING',
      "the cluster's CA is not among the files, or nothing shows which it is",
      {
        hint: "give --from a control plane's /etc/kubernetes, or a folder with ca.crt or ca.pem",
      },
    );
  }

  for (const issuer of ISSUERS) {
    let trusted = issuer === 'cluster' ? main : ownOf(issuer);
    if (trusted.length === 0 && issuer === 'etcd') {
      trusted = main;
      notes.push("etcd has no CA of its own here, so the cluster's goes on signing for it");
    }
    if (trusted.length === 0) {
      notes.push('the files hold no front-proxy CA, so that one is new');
      continue;
    }
    const signer = trusted.find((ca) => keyOf(inventory, ca).state !== 'absent') ?? trusted[0]!;
    const files = authorityFiles(issuer);
    const bundle = unique([signer, ...trusted]).map(({ certificate }) => certificate);
    const chains = unique(bundle.flatMap((ca) => chainOf(inventory, ca)));
    draft.write(files.certificate, certificatePem(...bundle), 'adopted', PUBLIC_MODE);
    if (chains.length > bundle.length)
      draft.write(files.chain, certificatePem(...chains), 'adopted', PUBLIC_MODE);
    if (!config.externalCA)
      draft.write(files.key, await storedKeyOf(inventory, signer, passphrase), 'adopted');
  }
  return notes;
}

async function storedKeyOf(
  inventory: Inventory,
  ca: FoundCertificate,
  passphrase?: Passphrase,
): Promise<string | Buffer> {
  const key = keyOf(inventory, ca);
  const owner = { publicKey: ca.certificate.publicKey, path: mainCopy(ca).file.path };
  switch (key.state) {
    case 'present':
      return privateKeyPem(key.key);
    case 'encrypted':
      checkKey(
        await unlockKey(key.copy.key.source, key.copy.file.path, passphrase),
        key.copy.file.path,
        owner,
      );
      return key.copy.key.source;
    case 'mismatched':
      throw new PkiError('KEY_MISMATCH', `${key.copy.file.path}: not the key of ${owner.path}`);
    case 'unreadable':
      throw new PkiError('FILE_UNREADABLE', key.reason);
    case 'absent':
      throw new PkiError('KEY_MISSING', `${owner.path}: its key is not among the files`, {
        hint: 'give it with another --from; or use --config-only, set externalCA: true, and run this again',
      });
  }
}

/** A new key would void every token in the cluster, so one that cannot be told is never guessed. */
export async function draftAdoptedTokenKey(
  { draft }: Cluster,
  inventory: Inventory,
  { tokenKey, passphrase }: { tokenKey?: string; passphrase?: Passphrase },
): Promise<void> {
  const known = tokenKeys(inventory);
  const [signer, rival] = known.filter(({ signs }) => signs.length > 0);
  const key =
    tokenKey === undefined
      ? signer && keysFor(inventory, signer.publicKey)[0]?.key.load()
      : await unlockKey(readBytes(tokenKey), tokenKey, passphrase);
  const hint =
    "name it with --token-key: it is the API server's --service-account-signing-key-file";
  if (!key)
    throw new PkiError('KEY_MISSING', 'nothing shows which key signs service-account tokens', {
      hint,
    });
  if (rival && tokenKey === undefined) {
    const [first, second] = [signer!, rival].map(({ signs }) => signs[0]!.file.path);
    throw new PkiError('AMBIGUOUS', `${first} and ${second} both sign service-account tokens`, {
      hint,
    });
  }
  const published = unique([key, ...known].map(({ publicKey }) => publicKeyPem(publicKey)));
  draft.write(SERVICE_ACCOUNT_KEY, privateKeyPem(key), 'adopted');
  draft.write(SERVICE_ACCOUNT_PUBLIC_KEYS, published.join(''), 'adopted', PUBLIC_MODE);
}
