import { expect, test } from 'vitest';
import { encryptedKeyPem, generateKey, readPrivateKey } from '../../src/x509/keys.ts';
import { execOk, read, tempDir } from '../harness/pki.ts';
import { describeWith, program } from '../harness/programs.ts';

describeWith(['openssl'], 'an encrypted key', () => {
  test.each([
    ['ecdsa-p256', 'sesame'],
    ['rsa-2048', 'pässwörd 密码 🔑'],
    ['ed25519', 'e\u0301 '],
  ])('of type %s passes to openssl and back under "%s"', async (algorithm, passphrase) => {
    const { pem, publicKey } = await generateKey(algorithm);
    const ours = await encryptedKeyPem(readPrivateKey(pem), passphrase);
    const cwd = tempDir({ ours, plain: pem, passphrase: `${passphrase}\n` });
    const openssl = (line) => execOk(program('openssl'), line.split(' '), { cwd });

    await openssl('pkey -in ours -passin file:passphrase -out opened');
    expect(readPrivateKey(read(cwd, 'opened')).publicKey).toEqual(publicKey);
    await openssl('pkcs8 -topk8 -in plain -passout file:passphrase -out theirs');
    expect(readPrivateKey(read(cwd, 'theirs'), passphrase).publicKey).toEqual(publicKey);

    // 0927C0 is 600,000 rounds. The ciphertext is one primitive string, however long.
    const structure = await openssl('asn1parse -in ours');
    expect(structure).toMatch(/PBES2.*PBKDF2.*:0927C0.*hmacWithSHA256.*aes-256-cbc/s);
    expect(structure).toMatch(/d=1 .* prim: OCTET STRING[^\n]*\n$/);
  });
});
