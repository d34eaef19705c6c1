import type { Certificate } from '../x509/certificate.ts';
import { chainDefects, type Defect, parsingDefects, bestChain } from '../x509/chain-defects.ts';
import { describeDefect } from '../x509/chain-refusal.ts';
import { chainsToTrusted } from '../x509/chain.ts';
import { formatName, kubernetesGroups, kubernetesUser } from '../x509/name.ts';
import type { Authenticators } from './api-server.ts';
import { accepted, unauthorized, type Verdict } from './verdict.ts';

const UID_ATTRIBUTE = '1.3.6.1.4.1.57683.2';

/** Returns `undefined` for a valid certificate that names no user, which the API server ignores. */
export function authenticateCertificate(
  sent: Certificate[],
  server: Authenticators,
  now: Date,
): Verdict | undefined {
  const leaf = sent[0]!;
  const { clientCAs } = server;
  if (!clientCAs && server.isComplete)
    return unauthorized('the API server has no --client-ca-file');

  const refusal = reasonToRefuseChain(sent, clientCAs, now);
  if (refusal) return unauthorized(refusal);

  const username = kubernetesUser(leaf.subject);
  if (!username) return undefined;
  const uids = leaf.subject.attributes.filter(({ type }) => type === UID_ATTRIBUTE);
  if (uids.length > 1 || uids[0]?.value === '') {
    return unauthorized("the certificate's UID attribute is empty or repeated");
  }
  const identity = {
    username,
    uid: uids[0]?.value,
    groups: kubernetesGroups(leaf.subject),
    extra: { 'authentication.kubernetes.io/credential-id': [`X509SHA256=${leaf.sha256}`] },
  };
  const trustAssumption = `the API server trusts its issuer (${formatName(leaf.issuer)})`;
  return accepted('certificate', identity, ...(clientCAs ? [] : [trustAssumption]));
}

/** Why Go would refuse this client chain. Without `cas`, only the leaf can be checked. */
function reasonToRefuseChain(
  sent: Certificate[],
  cas: Authenticators['clientCAs'],
  now: Date,
): string | undefined {
  const leaf = sent[0]!;
  const describe = ({ certificate, problem }: Defect): string =>
    certificate === leaf
      ? `the certificate ${problem}`
      : `the certificate's CA (${formatName(certificate.subject)}) ${problem}`;
  const [unloadable] = cas?.certificates.flatMap(parsingDefects) ?? [];
  if (unloadable) return `the API server cannot load ${cas!.file}: ${describeDefect(unloadable)}`;
  const [unreadable] = sent.flatMap(parsingDefects);
  if (unreadable) return describe(unreadable);

  const chains = cas ? chainsToTrusted(sent, cas.certificates) : [[leaf]];
  if (chains.length === 0) {
    const issuer = formatName(leaf.issuer);
    const isEncodedDifferently = cas!.certificates.some(
      ({ subject }) => formatName(subject) === issuer && !subject.der.equals(leaf.issuer.der),
    );
    const detail = isEncodedDifferently ? ', where that name is encoded in other bytes' : '';
    return `the certificate's issuer (${issuer}) is not among the CAs in ${cas!.file}${detail}`;
  }
  const use = { now, usages: ['client auth'] as const, endsInTrustFile: cas !== undefined };
  const [defect] = bestChain(chains, (chain) => chainDefects(chain, use)).defects;
  return defect && describe(defect);
}
