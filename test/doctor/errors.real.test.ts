import { join } from 'node:path';
import { beforeAll, describe, expect, it } from 'vitest';
import { MAX_ERROR_LENGTH, recognize } from '../../src/doctor/explain.ts';
import { SYMPTOMS } from '../../src/doctor/symptoms.ts';
import { readCertificates } from '../../src/x509/certificate.ts';
import { pki, pkiOk, tempDir } from '../harness/pki.ts';
import { patient } from './patients.ts';

// prettier-ignore
const LINES = [
  ['wrong-name', 'Unable to connect to the server: tls: failed to verify certificate: x509: certificate is valid for 10.96.0.1, 10.0.0.1, not 203.0.113.7'],
  ['wrong-name', "x509: cannot validate certificate for 10.0.0.2 because it doesn't contain any IP SANs"],
  ['wrong-name', 'x509: certificate relies on legacy Common Name field, use SANs instead'],
  ['not-yet-valid', 'x509: certificate has expired or is not yet valid: current time 2030-01-01T00:00:00Z is before 2030-01-01T00:04:00Z'],
  ['expired', 'x509: certificate has expired or is not yet valid: current time 2030-01-02T00:00:00Z is after 2030-01-01T00:00:00Z'],
  ['expired', 'part of the existing bootstrap client certificate in /etc/kubernetes/kubelet.conf is expired: 2030-01-01 00:00:00 +0000 UTC'],
  ['weak-signature', 'x509: certificate signed by unknown authority (possibly because of "x509: cannot verify signature: insecure algorithm SHA1-RSA" while trying to verify candidate authority certificate "kubernetes")'],
  ['invalid-ca', 'x509: invalid signature: parent certificate cannot sign this kind of certificate'],
  ['unknown-authority', 'x509: certificate signed by\n   unknown authority'],
  ['unknown-authority', 'err="[x509: certificate signed by unknown authority (possibly because of \\"crypto/rsa: verification error\\")]"'],
  ['no-root', '[SSL: CERTIFICATE_VERIFY_FAILED] certificate verify failed: unable to get issuer certificate'],
  ['strict-client', 'certificate verify failed: Missing Authority Key Identifier'],
  ['wrong-usage', 'x509: certificate specifies an incompatible key usage'],
  ['key-mismatch', 'tls: private key does not match public key'],
  ['malformed-certificate', 'tls: failed to parse certificate from server: x509: negative serial number'],
  ['unparsable', 'tls: failed to find any PEM data in certificate input'],
  ['signer-bundle', 'error reading CA cert file "ca.crt": expected 1 certificate, found 2'],
  ['token-signature', 'Unable to authenticate the request err="[invalid bearer token, go-jose/go-jose: error in cryptographic primitive]"'],
  ['token-file', "token file 'token.csv' must have at least 3 columns (token, user name, user uid), found 1"],
  ['unknown-flag', 'Error: unknown flag: --insecure-port'],
  ['bad-kubeconfig', 'error: specifying a root certificates file with the insecure flag is not allowed'],
  ['no-file', 'open /etc/kubernetes/pki/ca.crt: no such file or directory'],
  ['plain-http', 'Client sent an HTTP request to an HTTPS server.'],
  ['bad-certificate', 'rejected connection from "127.0.0.1:4711" (error "remote error: tls: bad certificate")'],
  ['forbidden', 'nodes "w-1" is forbidden: User "system:node:W-1" cannot get resource "nodes"'],
  ['unauthorized', 'error: You must be logged in to the server (Unauthorized)'],
];

describe('a pasted error', () => {
  const dir = join(tempDir(), 'cluster');
  beforeAll(() => pkiOk(['init', '--dir', dir, '--control-plane=cp-1=10.0.0.1']));

  it.each(LINES)('is %s: %s', (id, line) => expect(recognize(line).symptom.id).toBe(id));

  it('has a line above for each symptom', () => {
    expect([...new Set(LINES.map(([id]) => id))]).toEqual(SYMPTOMS.map(({ id }) => id));
  });

  it('is traced to the certificate with the names that it lists', async () => {
    const p = patient(dir);
    const error =
      'x509: certificate is valid for 10.0.0.1, 10.96.0.1, 127.0.0.1, ::1, not 203.0.113.7';
    expect(await p.examine({ error })).toMatchObject([
      {
        path: p.at('nodes/cp-1/pki/apiserver.crt'),
        fix: `add 203.0.113.7 to extraSANs in cluster.yaml, then run: pki apply --dir ${p.dir}`,
      },
    ]);
  });

  it('is traced by a decimal serial to a certificate that was replaced', async () => {
    const p = patient(dir);
    const [{ serial }] = readCertificates(p.read('nodes/cp-1/pki/apiserver-kubelet-client.crt'));
    const error = `verifying certificate SN=${BigInt(`0x${serial}`)}, SKID=, AKID= failed: x509: certificate has expired`;
    expect(await p.examine({ error })).toMatchObject([
      { message: expect.stringMatching(/valid by this clock/) },
    ]);
    await p.sh('pki renew --all --expiry 2y');
    expect(await p.examine({ error })).toMatchObject([
      {
        message: expect.stringMatching(/kubelet-client.* was superseded/),
        fix: expect.stringMatching(/restart/),
      },
    ]);
  });

  it('points to the loopback certificate when no file has expired', async () => {
    const { code, stdout } = await pki(['doctor', dir, '--error', '-'], { input: LINES[4][1] });
    expect([code, stdout]).toEqual([0, expect.stringMatching(/Nothing here accounts[^]*loopback/)]);
  });

  it('is explained without any files', async () => {
    const stdout = await pkiOk(['doctor', '--error', 'Unauthorized'], { cwd: tempDir() });
    expect(stdout).toMatch(/^The API server did not accept[^]*next: .*pki whoami/);
  });

  it('is refused, and not repeated, if it is unknown or too long', async () => {
    const { code, stderr } = await pki(['doctor', dir, '--error', 'token s3cr3t']);
    expect([code, stderr]).toEqual([2, expect.stringMatching(/^(?![^]*s3cr3t).*not a known/)]);
    expect(() => recognize('x'.repeat(MAX_ERROR_LENGTH + 1))).toThrow(/limit of 64 KiB/);
  });
});
