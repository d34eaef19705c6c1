import { option, suggest } from '../support/wording.ts';

/** An error that people meet in a log or from kubectl. */
export interface Symptom {
  id: string;
  pattern: RegExp;
  meaning: string;
  /** The rules that find its causes in files. */
  rules: string[];
  /**
   * The advice if those rules find nothing. It is a function if the wording depends on the caller.
   */
  fallbackAdvice: string | (() => string);
}

const TRUST_RULES = [
  'nodes-disagree',
  'wrong-trust',
  'wrong-issuer',
  'incomplete-chain',
  'issuer-name',
];
const DATE_RULES = ['expired', 'not-yet-valid', 'stale-copy'];
const REFUSED_CLIENT_RULES = [
  ...TRUST_RULES,
  ...DATE_RULES,
  'invalid-ca',
  'missing-usage',
  'weak-signature',
];
const TOKEN_RULES = ['token-key-mismatch', 'nodes-disagree'];
const giveBothSides = (): string =>
  `give the files of both sides as PATHs, ~/.kube/config included; if they are sound, a process holds old ones, which ${option('live')} shows`;

/** The first that matches counts, so a precise message comes before the vague one that wraps it. */
export const SYMPTOMS: readonly Symptom[] = [
  {
    id: 'wrong-name',
    pattern:
      /certificate is valid for|not valid for any names|doesn't contain any IP SANs|relies on legacy Common Name|does not match any of DNSNames|does not match certificate's altnames|(hostname|IP address) mismatch/i,
    meaning: "The server's certificate lacks the name or the address that the client dialled.",
    rules: ['missing-san', 'invalid-san'],
    fallbackAdvice: "dial one of the certificate's names, or run this on the server's files",
  },
  {
    id: 'not-yet-valid',
    pattern: /current time \S+ is before|certificate is not yet valid/i,
    meaning: "A certificate starts later than the verifier's clock says it is.",
    rules: ['not-yet-valid'],
    fallbackAdvice: 'set the clock of the machine that logged this: timedatectl set-ntp true',
  },
  {
    id: 'expired',
    pattern: /certificate has expired|expired certificate|certificate.{0,80} is expired/i,
    meaning: 'A certificate, or a CA above it, has expired.',
    rules: DATE_RULES,
    fallbackAdvice:
      'restart the component that logged this: it holds a replaced certificate, or is an API server whose in-memory loopback certificate has run out',
  },
  {
    id: 'weak-signature',
    pattern: /insecure algorithm|ca md too weak/i,
    meaning: 'A certificate is signed with SHA-1 or MD5.',
    rules: ['weak-signature'],
    fallbackAdvice: giveBothSides,
  },
  {
    id: 'invalid-ca',
    pattern: /cannot sign this kind|not authorized to sign|too many intermediates|invalid CA cert/i,
    meaning: 'A CA in the chain may not sign such a certificate.',
    rules: ['invalid-ca', 'name-constraints'],
    fallbackAdvice: giveBothSides,
  },
  {
    id: 'unknown-authority',
    pattern:
      /signed by unknown authority|unknown certificate authority|certificate is not trusted|self.signed certificate|unable to verify the first certificate|verification (error|failure)/i,
    meaning: "One side does not trust the CA that signed the other side's certificate.",
    rules: [...TRUST_RULES, 'old-ca-copy', 'unloadable-file', 'kubelet-self-signed'],
    fallbackAdvice: giveBothSides,
  },
  {
    id: 'no-root',
    pattern: /unable to get (local )?issuer certificate/i,
    meaning: 'An OpenSSL client could not build a chain up to a root.',
    rules: ['partial-trust', 'key-identifiers', ...TRUST_RULES],
    fallbackAdvice: giveBothSides,
  },
  {
    id: 'strict-client',
    pattern:
      /Missing (Authority|Subject) Key Identifier|not marked critical|not include key usage/i,
    meaning: 'A strict client, such as Python 3.13, misses an extension.',
    rules: ['key-identifiers', 'ca-extensions'],
    fallbackAdvice: giveBothSides,
  },
  {
    id: 'wrong-usage',
    pattern: /incompatible key usage|unsupported certificate purpose/i,
    meaning: "A server's certificate was shown by a client, or a client's by a server.",
    rules: ['missing-usage', 'invalid-ca'],
    fallbackAdvice: giveBothSides,
  },
  {
    id: 'key-mismatch',
    pattern: /private key (type )?does not match|key values mismatch/i,
    meaning: 'A certificate was loaded with a key that is not its own.',
    rules: ['key-mismatch'],
    fallbackAdvice:
      'both are right now, so they were read while being replaced: restart the component',
  },
  {
    id: 'malformed-certificate',
    pattern: /negative serial number|malformed serial|SAN \w+ is malformed|cannot parse dnsName/i,
    meaning: 'Go cannot parse a certificate that other programs accept.',
    rules: ['invalid-serial', 'invalid-san'],
    fallbackAdvice: giveBothSides,
  },
  {
    id: 'unparsable',
    pattern:
      /failed to find (any|certificate|"?\w* ?\w*"?) PEM|does not contain a(ny)? valid|failed to parse private key|unable to (load root certificates|parse bytes as PEM)|found a certificate rather than a key|illegal base64 data|x509: malformed/i,
    meaning: 'A file is damaged, or not in the form that the component reads.',
    rules: ['damaged-file', 'unloadable-file', 'token-key-format'],
    fallbackAdvice: 'give the file that the message names as a PATH',
  },
  {
    id: 'signer-bundle',
    pattern: /expected 1 certificate, found/i,
    meaning: "The controller manager's signing file holds more than one certificate.",
    rules: ['signer-bundle'],
    fallbackAdvice:
      "put the signing CA alone in the controller manager's --cluster-signing-cert-file",
  },
  {
    id: 'token-signature',
    pattern:
      /error in cryptographic primitive|invalid signature, no keys found|invalid bearer token/i,
    meaning: 'The API server does not know a token, or the key that signed it.',
    rules: [...TOKEN_RULES, 'unknown-token', 'token-file'],
    fallbackAdvice: () =>
      `see who signed it: ${suggest('inspect', 'TOKEN_FILE')}; a pod gets a new token when it is deleted`,
  },
  {
    id: 'token-file',
    pattern:
      /token file .{0,300} must have at least 3 columns|parse error on line|in (non-)?quoted-field/i,
    meaning: 'The API server cannot parse token.csv.',
    rules: ['token-file'],
    fallbackAdvice: 'give the file that --token-auth-file names as a PATH',
  },
  {
    id: 'unknown-flag',
    pattern: /unknown flag|plugin .{0,80} is unknown|service-account-issuer.{0,40} required/i,
    meaning: 'A component was given the flags of an older Kubernetes.',
    rules: ['removed-flag', 'password-file', 'removed-plugin', 'missing-flag'],
    fallbackAdvice: "correct the flag that the message names, in the component's manifest or unit",
  },
  {
    id: 'bad-kubeconfig',
    pattern:
      /are both specified for|context was not found|not allowed.{0,20}insecure|insecure flag is not allowed|must be specified for|duplicate name|more than one authentication method|no server found for/i,
    meaning: 'The client refused its kubeconfig before it connected.',
    rules: ['kubeconfig-refused', 'missing-key', 'missing-file'],
    fallbackAdvice: 'give the kubeconfig as a PATH',
  },
  {
    id: 'no-file',
    pattern: /no such file or directory|permission denied/i,
    meaning: 'A component or kubectl cannot open a file that it was given.',
    rules: ['missing-file', 'missing-key', 'unreadable-file'],
    fallbackAdvice:
      "see that the file is mounted into the pod, and that the component's user may read it",
  },
  {
    id: 'plain-http',
    pattern:
      /HTTP request to an HTTPS server|HTTP response to HTTPS client|does not look like a TLS handshake/i,
    meaning: 'One side speaks TLS, and the other plain HTTP.',
    rules: ['kubeconfig-insecure', 'open-access'],
    fallbackAdvice:
      "use https:// on both sides; etcd's --listen-client-urls and --etcd-servers must agree",
  },
  {
    id: 'bad-certificate',
    pattern:
      /bad certificate|certificate required|didn't provide a certificate|tls: (unknown certificate|handshake failure)/i,
    meaning:
      'The other side of the connection refused the certificate of the side that logged this.',
    rules: [...REFUSED_CLIENT_RULES, 'missing-san'],
    fallbackAdvice: "the other side's log has the reason: paste that line instead",
  },
  {
    id: 'forbidden',
    pattern: /forbidden|not in the allowed list|is not allowed to modify node/i,
    meaning: 'The credential was accepted, but its user may not do this.',
    rules: ['wrong-identity', 'kubeconfig-insecure', 'missing-key'],
    fallbackAdvice: () =>
      `see who it is with ${suggest('whoami')}, and what is bound to that user with ${suggest('can-i', '--list')}`,
  },
  {
    id: 'unauthorized',
    pattern:
      /Unauthorized|asked for the client to provide credentials|must be logged in|unable to authenticate/i,
    meaning: "The API server did not accept the client's certificate or token.",
    rules: [
      ...REFUSED_CLIENT_RULES,
      ...TOKEN_RULES,
      'unknown-token',
      'token-file',
      'wrong-identity',
    ],
    fallbackAdvice: () =>
      `ask about the credential itself: ${suggest('whoami', 'KUBECONFIG')}; the API server's log has its reason`,
  },
];

export function adviceFor({ fallbackAdvice }: Symptom): string {
  return typeof fallbackAdvice === 'string' ? fallbackAdvice : fallbackAdvice();
}
