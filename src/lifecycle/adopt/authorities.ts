import type { Cluster } from '../../cluster/cluster.ts';
import {
  authorityFiles,
  PUBLIC_MODE,
  SERVICE_ACCOUNT_KEY,
  SERVICE_ACCOUNT_PUBLIC_KEYS,
} from '../../cluster/layout.ts';
import { findChain, findIssuer } from '../../inventory/chains.ts';
import { locateKey, asKeyFile } from '../../inventory/key-location.ts';
import {
  type FoundCertificate,
  type PemContainer,
  type Inventory,
  mainCopy,
} from '../../inventory/model.ts';
import { findPrivateKey, keysFor, tokenKeys, tokenSigningCopies } from '../../inventory/pairing.ts';
import { findAuthorityNames, certificateUses } from '../../inventory/roles.ts';
import { ISSUERS, type IssuerName } from '../../profiles/schema.ts';
import { unique } from '../../support/collections.ts';
import { PkiError } from '../../support/errors.ts';
import { readBytes } from '../../support/files.ts';
import { option } from '../../support/wording.ts';
import { certificatePem } from '../../x509/certificate.ts';
import { publicKeyPem } from '../../x509/keys.ts';
import { draftSigningKey } from '../ca-keys/protection.ts';
import { hasSplitCAs } from '../../inventory/trust-domains.ts';
import { servesAs } from '../../kubernetes/trust-domains.ts';
import type { Keyring } from '../../signers/keyring.ts';
import { loadKey } from '../../signers/load.ts';
import { pemProtectedLike } from '../../signers/protect.ts';
import { refuseDamagedKeys } from '../../inventory/damaged-keys.ts';

/** Copies the tree's CAs into `ca/`. Returns a note for each choice that it had to make. */
export async function draftAdoptedAuthorities(
  cluster: Cluster,
  inventory: Inventory,
): Promise<string[]> {
  const main = findClusterCAs(inventory);
  const notes: string[] = [];
  for (const issuer of ISSUERS) {
    let trusted = issuer === 'cluster' ? main : findTrustedCAs(inventory, issuer);
    if (trusted.length === 0 && issuer === 'etcd') {
      trusted = main;
      notes.push("etcd has no CA of its own here, so the cluster's goes on signing for it");
    }
    if (trusted.length > 0) {
      await draftAdoptedAuthority(cluster, inventory, issuer, trusted);
    } else if (cluster.config.externalCA) {
      throw new PkiError(
        'CA_MISSING',
        'the files hold no front-proxy CA, and with externalCA: true none is made',
        {
          hint: `give its certificate, named front-proxy-ca.crt, with another ${option('from')}`,
        },
      );
    } else {
      notes.push('the files hold no front-proxy CA, so that one is new');
    }
  }
  return notes;
}

/** A cluster folder has one CA for the cluster and one for etcd, so it would lose the others. */
export function refuseSeparateAuthorities(inventory: Inventory): void {
  const split = ISSUERS.find((issuer) => hasSplitCAs(inventory, issuer));
  if (!split) return;
  const cas = inventory.certificates
    .filter((found) => found.domains && servesAs(found.domains, split))
    .map((found) => `${mainCopy(found).file.path} (${findAuthorityNames(found).join(', ')})`)
    .sort();
  throw new PkiError(
    'AMBIGUOUS',
    `a cluster folder has one ${split} CA, but these files keep several apart: ${cas.join(', ')}`,
    {
      hint: 'manage the files where they are: pki status, doctor, renew and rotate all take a PATH',
    },
  );
}

/** The CAs that the tree trusts as this issuer. */
function findTrustedCAs(inventory: Inventory, issuer: IssuerName): FoundCertificate[] {
  const named = inventory.certificates.filter((found) =>
    findAuthorityNames(found).includes(issuer),
  );
  // A backup's CA has the right name too, but no component reads it.
  const inUse = named.filter((found) => certificateUses(found).some(({ component }) => component));
  // An outside root in the same bundle is not the cluster's own.
  return (inUse.length > 0 ? inUse : named).filter(
    (found) => !named.some((other) => findIssuer(inventory, other.certificate) === found),
  );
}

/** The cluster's CA: by its use or name, else the one that signed every leaf. */
function findClusterCAs(inventory: Inventory): FoundCertificate[] {
  const named = findTrustedCAs(inventory, 'cluster');
  if (named.length > 0) return named;
  const signers = unique(
    inventory.certificates
      .filter(({ certificate }) => !certificate.isCA)
      .flatMap(({ certificate }) => findIssuer(inventory, certificate) ?? []),
  );
  if (signers.length === 1) return signers;
  throw new PkiError(
    'CA_MISSING',
    "the cluster's CA is not among the files, or nothing shows which it is",
    {
      hint: `give ${option('from')} a control plane's /etc/kubernetes, or a folder with ca.crt or ca.pem`,
    },
  );
}

async function draftAdoptedAuthority(
  { draft, config }: Cluster,
  inventory: Inventory,
  issuer: IssuerName,
  trusted: FoundCertificate[],
): Promise<void> {
  const latestFirst = trusted.toSorted((a, b) => +b.certificate.notAfter - +a.certificate.notAfter);
  const signer =
    latestFirst.find((ca) => findPrivateKey(inventory, ca).state !== 'absent') ?? trusted[0]!;
  // Another certificate on the signer's key is the same CA, from before it was extended.
  const others = trusted.filter(
    ({ certificate }) => !certificate.publicKey.equals(signer.certificate.publicKey),
  );
  const bundles = new Set(signer.copies.map(({ container }) => container));
  const unrelatedCA = others.find(
    ({ copies }) => !copies.some(({ container }) => bundles.has(container)),
  );
  if (unrelatedCA) {
    const [first, second] = [signer, unrelatedCA].map((ca) => mainCopy(ca).file.path);
    throw new PkiError(
      'AMBIGUOUS',
      `${first} and ${second} are different ${issuer} CAs, and nothing trusts both`,
      {
        hint: `give ${option('from')} the files of one cluster, without backups of an earlier CA`,
      },
    );
  }

  const files = authorityFiles(issuer);
  const bundle = [signer, ...others].map(({ certificate }) => certificate);
  const chains = unique(bundle.flatMap((ca) => findChain(inventory, ca)));
  draft.write(files.certificate, certificatePem(...bundle), 'adopted', { mode: PUBLIC_MODE });
  if (chains.length > bundle.length)
    draft.write(files.chain, certificatePem(...chains), 'adopted', { mode: PUBLIC_MODE });
  if (!config.externalCA)
    draft.write(files.key, await adoptedKey(draft.keyring, inventory, signer), 'adopted');
}

/** A CA's key as `ca/` is to hold it: encrypted if it is so in the tree. */
async function adoptedKey(
  keyring: Keyring,
  inventory: Inventory,
  ca: FoundCertificate,
): Promise<string> {
  const location = locateKey(inventory, ca) ?? {
    state: 'absent',
    hint: `give it with another ${option('from')}; or use ${option('configOnly')}, set externalCA: true, and run this again`,
  };
  const owner = { publicKey: ca.certificate.publicKey, path: mainCopy(ca).file.path };
  const key = await loadKey(keyring, location, owner);
  return pemProtectedLike(keyring, key, location.state === 'stored' ? [location] : []);
}

const isReadByComponent = ({ uses }: PemContainer): boolean =>
  uses.some(({ component }) => component);

/**
 * Copies the service-account key. It never guesses, because a wrong or new key would invalidate
 * every token in the cluster.
 */
export async function draftAdoptedTokenKey(
  { draft }: Cluster,
  inventory: Inventory,
  { tokenKey }: { tokenKey?: string },
): Promise<void> {
  if (tokenKey === undefined) refuseDamagedKeys(inventory, tokenSigningCopies(inventory));
  const all = tokenKeys(inventory);
  // As with the CAs, a backup's key has the right name, but no component reads it.
  const inUse = all.filter(({ signs, verifies }) =>
    [...signs, ...verifies].some(isReadByComponent),
  );
  const known = inUse.length > 0 ? inUse : all;
  const [signer, secondSigner] = known.filter(({ signs }) => signs.length > 0);
  const [copy] = signer ? keysFor(inventory, signer.publicKey) : [];
  const file =
    tokenKey === undefined
      ? copy && asKeyFile(copy)
      : { content: readBytes(tokenKey), place: tokenKey };
  const key = file && (await draft.keyring.open(file, known[0]?.publicKey));
  const hint = `name it with ${option('tokenKey')}: it is the API server's --service-account-signing-key-file`;
  if (!key)
    throw new PkiError('KEY_MISSING', 'nothing shows which key signs service-account tokens', {
      hint,
    });
  if (secondSigner && tokenKey === undefined) {
    const [first, second] = [signer!, secondSigner].map(({ signs }) => signs[0]!.file.path);
    throw new PkiError('AMBIGUOUS', `${first} and ${second} both sign service-account tokens`, {
      hint,
    });
  }
  const lists = known.find(({ publicKey }) => publicKey.equals(key.publicKey))?.verifies ?? [];
  const accepted = known.filter(({ verifies }) =>
    verifies.some((holder) => isReadByComponent(holder) || lists.includes(holder)),
  );
  const published = unique([key, ...accepted].map(({ publicKey }) => publicKeyPem(publicKey)));
  await draftSigningKey(draft, SERVICE_ACCOUNT_KEY, key, 'adopted');
  draft.write(SERVICE_ACCOUNT_PUBLIC_KEYS, published.join(''), 'adopted', { mode: PUBLIC_MODE });
}
