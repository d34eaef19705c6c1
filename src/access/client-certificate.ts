import { formatDate } from '../support/duration.ts';
import { allowsUsage, type Certificate, isIssuedBy } from '../x509/certificate.ts';
import { EXTENSION } from '../x509/extensions.ts';
import { formatName, groupsOf, userOf } from '../x509/name.ts';
import type { Authenticators } from './api-server.ts';
import { accepted, unauthorized, unknown, type Verdict } from './verdict.ts';

const UID_ATTRIBUTE = '1.3.6.1.4.1.57683.2';
/** Go's own limit on the signatures that it checks for one chain. */
const MAX_SIGNATURES = 100;
/** Go refuses any other extension that is marked critical. */
const UNDERSTOOD = /^2\.5\.29\.(14|15|17|19|30|31|32|33|35|36|37|54)$/;

/** Nothing for a sound certificate that names no user: the API server passes over it. */
export function judgeCertificate(
  sent: Certificate[],
  server: Authenticators,
  now: Date,
): Verdict | undefined {
  const leaf = sent[0]!;
  const { clientCAs } = server;
  if (!clientCAs && server.isComplete)
    return unauthorized('the API server has no --client-ca-file');

  const chains = clientCAs ? chainsTo(clientCAs.certificates, sent) : [[leaf]];
  if (chains.length === 0) {
    const issuer = formatName(leaf.issuer);
    return unauthorized(
      `the certificate's issuer (${issuer}) is not among the CAs in ${clientCAs!.file}`,
    );
  }
  const sound = chains.filter((chain) => !defectOf(chain, now));
  if (sound.length === 0) return unauthorized(defectOf(chains[0]!, now)!);
  if (sound.every(isConstrained)) {
    return unknown(
      "a CA's name constraints apply to the certificate's SANs",
      'check with: openssl verify',
    );
  }

  const username = userOf(leaf.subject);
  if (!username) return undefined;
  const uids = leaf.subject.attributes.filter(({ type }) => type === UID_ATTRIBUTE);
  if (uids.length > 1 || uids[0]?.value === '') {
    return unauthorized("the certificate's UID attribute is empty or repeated");
  }
  const identity = {
    username,
    uid: uids[0]?.value,
    groups: groupsOf(leaf.subject),
    extra: { 'authentication.kubernetes.io/credential-id': [`X509SHA256=${leaf.sha256}`] },
  };
  const trust = `the API server trusts its issuer (${formatName(leaf.issuer)})`;
  return accepted('certificate', identity, ...(clientCAs ? [] : [trust]));
}

/** Each way from the client's certificate to a trusted one, through those that it sent along. */
export function chainsTo(trusted: Certificate[], sent: Certificate[]): Certificate[][] {
  let budget = MAX_SIGNATURES;
  const anchors = new Set(trusted.map(({ sha256 }) => sha256));
  const extend = (chain: Certificate[]): Certificate[][] => {
    const last = chain.at(-1)!;
    if (anchors.has(last.sha256)) return [chain];
    return [...trusted, ...sent]
      .filter((parent) => parent.subject.der.equals(last.issuer.der) && !chain.includes(parent))
      .filter((parent) => budget-- > 0 && isIssuedBy(last, parent))
      .flatMap((parent) => extend([...chain, parent]));
  };
  return extend(sent.slice(0, 1));
}

function isConstrained(chain: Certificate[]): boolean {
  const constrains = ({ extensions }: Certificate): boolean =>
    extensions.some(({ oid }) => oid === EXTENSION.nameConstraints);
  return chain[0]!.sans.length > 0 && chain.slice(1).some(constrains);
}

/** The first reason that Go would have to refuse the chain for client authentication. */
function defectOf(chain: Certificate[], now: Date): string | undefined {
  for (const [depth, certificate] of chain.entries()) {
    const { notBefore, notAfter, extensions, keyUsages, pathLength = Infinity } = certificate;
    const isIssuer = depth > 0;
    const isAnchor = isIssuer && depth === chain.length - 1;
    const strange = extensions.find(({ oid, critical }) => critical && !UNDERSTOOD.test(oid));
    const defects: [unknown, string][] = [
      [now > notAfter, `expired on ${formatDate(notAfter)}`],
      [now < notBefore, `is not valid before ${formatDate(notBefore)}`],
      [certificate.serial.startsWith('-'), 'has a negative serial number'],
      [
        !allowsUsage(certificate, 'client auth'),
        'does not allow client auth in its extended key usage',
      ],
      [strange, `has the unknown critical extension ${strange?.oid}`],
      [
        !isAnchor && /-(sha1|md5)$/.test(certificate.signatureAlgorithm),
        `is signed with ${certificate.signatureAlgorithm}, which is too weak`,
      ],
      [isIssuer && !certificate.isCA && (!isAnchor || certificate.version === 3), 'is not a CA'],
      [isIssuer && keyUsages && !keyUsages.includes('cert sign'), 'may not sign certificates'],
      [depth - 1 > pathLength, `allows at most ${pathLength} CAs below it`],
    ];
    const defect = defects.find(([applies]) => applies)?.[1];
    const name = isIssuer
      ? `the certificate's CA (${formatName(certificate.subject)})`
      : 'the certificate';
    if (defect) return `${name} ${defect}`;
  }
  return undefined;
}
