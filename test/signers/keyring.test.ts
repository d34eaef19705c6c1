import { join } from 'node:path';
import { expect, it, vi } from 'vitest';
import { Draft } from '../../src/cluster/draft.ts';
import { previewKeyring } from '../../src/signers/preview-keyring.ts';
import { prepareThenSign } from '../../src/signers/sign-all.ts';
import { transact } from '../../src/store/store.ts';
import { isIssuedBy, summarizeCertificate, certificatePem } from '../../src/x509/certificate.ts';
import { placeholderSigner } from '../../src/x509/placeholder.ts';
import { prepareCertificate, signCertificate } from '../../src/x509/sign.ts';
import { makePair } from '../cfssl/authority.ts';
import { filesIn } from '../harness/cluster.ts';
import { tempDir } from '../harness/pki.ts';

const ca = await makePair('ca');
const leaf = (await makePair('leaf', { issuer: ca })).certificate;
const spec = { ...leaf, serial: undefined, lifetime: 60_000 };
const jobFor = (signer) => ({
  prepared: prepareCertificate(spec, ca, new Date()),
  signer,
  onSigned: ({ serial }) => serial,
});

it('signs nothing if the last certificate is refused', async () => {
  const signer = { ...ca.key, sign: vi.fn() };
  const prepare = async (i) => (i < 199 ? jobFor(signer) : Promise.reject(new Error('refused')));
  await expect(prepareThenSign([...Array(200).keys()], prepare)).rejects.toThrow('refused');
  expect(signer.sign).not.toHaveBeenCalled();
});

it('asks a signer for as many signatures at once as it takes', async () => {
  let [running, most] = [0, 0];
  const sign = async (...args) => {
    most = Math.max(most, ++running);
    return ca.key.sign(...args).finally(() => running--);
  };
  const signer = { ...ca.key, concurrency: 3, sign };
  const serials = await prepareThenSign([...Array(20).keys()], async () => jobFor(signer));
  expect([most, new Set(serials).size]).toEqual([3, 20]);
});

it("a preview's certificate has no serial, and an issuer only in its own process", async () => {
  const key = placeholderSigner(ca.key.publicKey);
  const { certificate } = await signCertificate(spec, { ...ca, key }, new Date());
  expect(summarizeCertificate(certificate)).toMatchObject({ serial: '', sha256: '' });
  expect(isIssuedBy(certificate, ca.certificate)).toBe(true);
  expect(isIssuedBy(certificate, (await makePair('ca')).certificate)).toBe(false);
  vi.resetModules();
  const elsewhere = await import('../../src/x509/certificate.ts');
  expect(elsewhere.isIssuedBy(certificate, ca.certificate)).toBe(false);
});

it("the store refuses a preview's files, and any change that records an unsigned certificate", async () => {
  const dir = tempDir();
  const draft = new Draft(dir, previewKeyring());
  draft.write('a.crt', 'unsigned', 'new');
  const key = placeholderSigner(ca.key.publicKey);
  const { certificate } = await signCertificate(spec, { ...ca, key }, new Date());
  const events = [{ event: 'issued', ...summarizeCertificate(certificate) }];
  const unmarked = { path: join(dir, 'b.crt'), content: certificatePem(certificate) };
  for (const change of [{ files: draft.files() }, { files: [unmarked], events }]) {
    const changes = { command: 'test', summary: '', ...change };
    await expect(transact(join(dir, '.pki'), {}, async () => ({ changes }))).rejects.toThrow(
      'a preview must never be stored',
    );
  }
  expect(filesIn(dir)).toEqual([]);
});
