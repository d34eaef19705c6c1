import type { Profile } from '../profiles/load.ts';
import { unique } from '../support/collections.ts';
import { formatDuration, HOUR } from '../support/duration.ts';
import { at, PkiError } from '../support/errors.ts';
import { decodeText, readBytes } from '../support/files.ts';
import { invalidValueError } from '../yaml/validate.ts';
import { certificatePem, isSelfSigned } from '../x509/certificate.ts';
import { decodeBasicConstraints, EXTENSION } from '../x509/extensions.ts';
import { generateKey, type PrivateKey, readPrivateKey } from '../x509/keys.ts';
import { isDer, toPem } from '../x509/pem.ts';
import { type CertificateRequest, readRequest } from '../x509/request.ts';
import { BACKDATE, signCertificate, type Issuer } from '../x509/sign.ts';
import type { Signer } from '../x509/signer.ts';
import {
  type CfsslCall,
  loadCertificates,
  openKey,
  loadSigner,
  requireOperands,
  inputDisplayName,
  readReference,
  requiredFlag,
  type Warn,
} from './call.ts';
import { loadSigningProfile, DEFAULT_PROFILE, type SigningProfile } from './config.ts';
import { fieldsFromCsrFile, readCsrFile, createRequestPem } from './csr-file.ts';
import { requestedSans } from './hosts.ts';
import { type RequestedFields, flagOverrides, signWithProfile, applyOverrides } from './issue.ts';
import { overrideAttributes } from './subject.ts';

// The commands that make keys, requests and certificates. Each returns what cfssl prints.

const CA_PROFILE: SigningProfile = {
  usages: ['cert sign', 'crl sign'],
  expiry: 43800 * HOUR,
  ca_constraint: { is_ca: true },
};
const SELF_SIGNED_PROFILE: SigningProfile = { ...DEFAULT_PROFILE, expiry: 2190 * HOUR };

const formatResponse = ({
  cert,
  csr,
  key,
}: {
  cert?: string;
  csr?: string;
  key?: string;
}): string => `${JSON.stringify({ cert, csr, key })}\n`;

export async function gencert(call: CfsslCall): Promise<string> {
  if (call.flags.has('renewca')) return renewCa(call);
  const file = readCsrFile(requireOperands(call, 'CSRJSON')[0]!, call.warn);
  if (call.flags.has('initca')) return initCa(file, call);
  refuseCaSection(file);
  const profile = restrictProfile(loadSigningProfile(call), file, call.warn);
  return issueFromCsrFile(file, profile, call, await loadSigner(call));
}

export async function genkey(call: CfsslCall): Promise<string> {
  const file = readCsrFile(requireOperands(call, 'CSRJSON')[0]!, call.warn);
  if (call.flags.has('initca')) return initCa(file, call);
  refuseCaSection(file);
  const requested = applyOverrides(fieldsFromCsrFile(file, call.warn), flagOverrides(call));
  const { key, pem } = await newKey(file);
  return formatResponse({ csr: await createRequestPem(requested, key), key: pem });
}

export async function gencsr(call: CfsslCall): Promise<string> {
  const reference = requiredFlag(call, 'key');
  const template = call.flags.get('cert');
  const [path] = requireOperands(call, template ? '' : 'CSRJSON');
  const certificate = template ? loadCertificates(call, template)[0] : undefined;
  const requested = certificate
    ? { ...certificate, subject: certificate.subject.attributes, extensions: [] }
    : fieldsFromCsrFile(readCsrFile(path!, call.warn), call.warn);
  const bytes = readReference(call, reference);
  const key = await openKey(call, reference, bytes);
  // A CA's new certificate must carry the very name that its leaves give as their issuer.
  const subject = call.flags.has('cn') ? undefined : certificate?.subject;
  const csr = await createRequestPem(applyOverrides(requested, flagOverrides(call)), key, subject);
  return formatResponse({ csr, key: isDer(bytes) ? key.plainPem() : decodeText(bytes) });
}

export async function sign(call: CfsslCall): Promise<string> {
  const given = [call.flags.get('csr') ?? [], call.operands].flat();
  const [path, subjectFile] = requireOperands({ operands: given }, 'CSR [SUBJECT]') as [
    string,
    string?,
  ];
  const bytes = readBytes(path);
  const request = at(inputDisplayName(path), () => readRequest(bytes));
  const requested = at(inputDisplayName(path), () => fieldsFromRequest(request, call.warn));
  const { subject, sans } = flagOverrides(call);
  const stated = subjectFile
    ? fieldsFromCsrFile({ ...readCsrFile(subjectFile, call.warn), hosts: [] }, call.warn)
    : undefined;
  const overrides = { subject: overrideAttributes(stated?.subject ?? [], subject), sans };
  const input = {
    requested,
    overrides,
    publicKey: request.publicKey,
    profile: loadSigningProfile(call),
  };
  const signer = await loadSigner(call);
  // No other command certifies a key that it is given, so no other loads this.
  const { revokedKeyGate } = await import('../lifecycle/revocation/ca-in-files.ts');
  const caPaths = ['ca', 'ca-key'].map((flag) => requiredFlag(call, flag).replace(/^file:/, ''));
  revokedKeyGate(caPaths)(request.publicKey, inputDisplayName(path));
  const cert = await signWithProfile(input, signer, call);
  return formatResponse({ cert, csr: toPem('CERTIFICATE REQUEST', request.der) });
}

export async function selfsign(call: CfsslCall): Promise<string> {
  const [host, path] = requireOperands(call, 'HOSTNAME CSRJSON') as [string, string];
  const file = readCsrFile(path, call.warn);
  const hosts = call.flags.get('hostname')?.split(',') ?? file.hosts;
  if (!hosts.includes(host)) call.warn(`"${host}" is not among the hosts, and is not certified`);
  const profile = restrictProfile(loadSigningProfile(call, SELF_SIGNED_PROFILE), file, call.warn);
  return issueFromCsrFile(file, profile, call);
}

async function newKey(file: Profile): Promise<{ key: PrivateKey; pem: string }> {
  const { pem } = await generateKey(file.key ?? 'ecdsa-p256');
  return { key: readPrivateKey(pem), pem };
}

/** Without a `signer`, the certificate is self-signed. An `existingKey` is not printed. */
async function issueFromCsrFile(
  file: Profile,
  profile: SigningProfile,
  call: CfsslCall,
  signer?: Issuer,
  existingKey?: Signer,
): Promise<string> {
  const [requested, overrides] = [fieldsFromCsrFile(file, call.warn), flagOverrides(call)];
  const { key, pem } = existingKey ? { key: existingKey, pem: undefined } : await newKey(file);
  const input = { requested, overrides, publicKey: key.publicKey, profile };
  const cert = await signWithProfile(input, signer ?? { key }, call);
  return formatResponse({
    cert,
    csr: await createRequestPem(applyOverrides(requested, overrides), key),
    key: pem,
  });
}

async function initCa(file: Profile, call: CfsslCall): Promise<string> {
  if (call.flags.has('ca')) call.warn('-ca has no effect with -initca: the new CA signs itself');
  const reference = call.flags.get('ca-key');
  const existingKey = reference === undefined ? undefined : await openKey(call, reference);
  const caProfile = findCaProfile(call);
  const stated = [file.expiry, file.ca?.expiry, caProfile?.expiry].filter(
    (span) => span !== undefined,
  );
  const base = caProfile ?? CA_PROFILE;
  const profile: SigningProfile = {
    ...base,
    usages: file.usages ? unique([...file.usages, 'cert sign' as const]) : base.usages,
    expiry: stated.length > 0 ? Math.min(...stated) : base.expiry,
    backdate: file.ca?.backdate ?? base.backdate,
    crl_url: file.crl_url || base.crl_url,
    // The CA's owner wrote the CSR file, so its extensions can be trusted.
    copy_extensions: true,
  };
  return issueFromCsrFile(file, profile, call, undefined, existingKey);
}

/** cfssl ignores `-config` for a new root. We apply a CA profile if `-profile` names one. */
function findCaProfile(call: CfsslCall): SigningProfile | undefined {
  const name = call.flags.get('profile');
  const profile = name === undefined ? undefined : loadSigningProfile(call);
  if (profile?.ca_constraint?.is_ca) {
    call.warn(`the profile "${name}" shapes the new CA; cfssl would ignore it`);
    return profile;
  }
  if (profile?.name_whitelist ?? profile?.CSRWhitelist) {
    const message = `the profile "${name}" restricts names, but is not for a CA`;
    throw new PkiError('ISSUANCE_REFUSED', message, { hint: 'leave out -profile with -initca' });
  }
  if (call.flags.has('config')) {
    call.warn('-config is for what the new CA will sign; its own life is "ca" in the CSR file');
  }
  return undefined;
}

async function renewCa(call: CfsslCall): Promise<string> {
  const unsupportedFlag = ['config', 'profile', 'hostname', 'cn', 'initca'].find((f) =>
    call.flags.has(f),
  );
  if (unsupportedFlag)
    throw new PkiError(
      'USAGE',
      `-renewca changes only the dates, and takes no -${unsupportedFlag}`,
    );
  if (call.operands.length > 0) call.warn(`-renewca does not read "${call.operands[0]}"`);
  const { certificate: ca, key } = await loadSigner(call);
  const place = inputDisplayName(requiredFlag(call, 'ca'));
  if (!ca.isCA) throw new PkiError('CA_INVALID', `${place}: is not a CA`);
  if (!isSelfSigned(ca)) {
    throw new PkiError('CA_INVALID', `${place}: is an intermediate, and would become a root`, {
      hint: 'have its issuer sign the request from: cfssl gencsr -key KEY -cert CERT',
    });
  }
  const span = ca.notAfter.getTime() - ca.notBefore.getTime();
  const lifetime = span > 2 * BACKDATE ? span - BACKDATE : span;
  // If the CA's authority key ID has a serial, its leaves refer to that serial, so it must be kept.
  const spec = { ...ca, lifetime, notBefore: undefined, serial: ca.authoritySerial };
  const { certificate } = await signCertificate(spec, { key }, call.now);
  return formatResponse({ cert: certificatePem(certificate) });
}

function refuseCaSection(file: Profile): void {
  if (!file.ca) return;
  const hint = 'add -initca, or remove "ca"; a leaf takes its expiry from -config';
  throw invalidValueError('INVALID_PROFILE', file.source, ['ca'], 'is only for -initca', hint);
}

/**
 * Our CSR files may set `usages` and `expiry`. These can restrict the profile, but never extend it.
 */
function restrictProfile(profile: SigningProfile, file: Profile, warn: Warn): SigningProfile {
  if (file.crl_url) warn('"crl_url" in a CSR file is for -initca; a leaf takes it from -config');
  const { usages = profile.usages, expiry = profile.expiry } = file;
  const forbiddenUsage = usages.find((usage) => !profile.usages.includes(usage));
  if (forbiddenUsage) {
    const cause = `the signing profile does not grant "${forbiddenUsage}"`;
    throw invalidValueError('ISSUANCE_REFUSED', file.source, ['usages'], cause);
  }
  if (file.usages) warn('"usages" in the CSR file are honoured; cfssl would ignore them');
  const shorter = Math.min(expiry, profile.expiry);
  if (file.expiry)
    warn(`the shorter "expiry" of CSR file and profile is ${formatDuration(shorter)}`);
  return { ...profile, usages: unique(usages), expiry: shorter };
}

function fieldsFromRequest(request: CertificateRequest, warn: Warn): RequestedFields {
  const { subject, sans, extensions } = request;
  const requested = { subject: subject.attributes, sans: requestedSans(sans, warn), extensions };
  const constraints = extensions.find(({ oid }) => oid === EXTENSION.basicConstraints)?.value;
  if (!constraints) return { ...requested, isCA: false, pathLength: undefined };
  try {
    const { isCA, pathLength } = decodeBasicConstraints(constraints);
    // cfssl writes "no limit" as -1.
    const isUnlimited = !Number.isSafeInteger(pathLength) || pathLength === 0xff;
    return { ...requested, isCA, pathLength: isUnlimited ? undefined : pathLength };
  } catch (cause) {
    throw new PkiError('INVALID_REQUEST', 'its basic constraints are damaged', { cause });
  }
}
