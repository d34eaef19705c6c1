import * as fs from 'node:fs';
import { join } from 'node:path';
import { beforeAll, describe, expect, it } from 'vitest';
import { apply } from '../../../src/operations/apply.ts';
import { encryptKeys } from '../../../src/operations/ca/encrypt.ts';
import { importCertificates } from '../../../src/operations/ca/import.ts';
import { requestCertificates } from '../../../src/operations/ca/request.ts';
import { revoke } from '../../../src/operations/ca/revoke.ts';
import { issue } from '../../../src/operations/issue.ts';
import { certificateAt, newCluster } from '../../harness/cluster.ts';
import { pkiOk, read, snapshot, tempDir } from '../../harness/pki.ts';
import { describeWith } from '../../harness/programs.ts';
import { CA_EXTENSIONS, companyCA } from './company.ts';

describeWith(['openssl'], 'pki ca import', () => {
  let company;
  beforeAll(async () => {
    company = await companyCA();
    for (const name of ['cluster', 'etcd', 'front-proxy'])
      await company.make(name, `/CN=${name}`, { extensions: CA_EXTENSIONS });
  });

  describe('of CAs', () => {
    async function requested(issuers) {
      const dir = await newCluster({}, { configOnly: true });
      await requestCertificates({ dir, issuers });
      return dir;
    }

    it('is what apply points to meanwhile', async () => {
      await expect(apply({ dir: await requested() })).rejects.toMatchObject({
        hint: expect.stringContaining('pki ca import'),
      });
    });

    it('encrypts the keys that it makes, if the others are encrypted', async () => {
      const [dir, passphrase] = [await requested(['cluster']), 'secret'];
      await encryptKeys({ dir, passphrase });
      await importCertificates({ dir, passphrase, paths: [await company.signAll(dir)] });
      for (const path of ['ca/sa.key', 'ca/etcd/ca.key', 'nodes/cp-1/pki/sa.key'])
        expect(read(dir, path)).toContain('ENCRYPTED');
    });

    it('can be repeated, and names what it had no use for', async () => {
      const dir = await requested();
      const signed = await company.signAll(dir);
      expect((await importCertificates({ dir, paths: [signed] })).notes).toEqual([]);
      expect(
        await importCertificates({ dir, paths: [signed, join(company.dir, 'etcd.crt')] }),
      ).toMatchObject({ files: [], notes: [expect.stringMatching(/not imported.*etcd\.crt/)] });
    });

    it('does not take an earlier delivery for an extension', async () => {
      const dir = await requested();
      const first = await company.signAll(dir, () => ({ days: 500 }));
      await importCertificates({ dir, paths: [await company.signAll(dir)] });
      await expect(importCertificates({ dir, paths: [first] })).rejects.toThrow(
        'before the CA that it would replace',
      );
    });
  });

  describe('with externalCA: true', () => {
    const signAll = (dir, options = {}) =>
      company.signAll(dir, (name) => ({ by: name.split('/')[0], days: 300, ...options }));

    it.each([
      ['one CA in two parts', { by: 'cluster' }, /signed by the cluster CA, whose every client/],
      ['a CA in place of a leaf', { extensions: CA_EXTENSIONS }, /it is a CA/],
    ])('refuses %s', async (_, options, message) => {
      const dir = await newCluster({ externalCA: true });
      const [paths, before] = [[await signAll(dir, options)], snapshot(dir)];
      await expect(importCertificates({ dir, paths })).rejects.toThrow(message);
      expect(snapshot(dir)).toEqual(before);
    });

    it('ends as init does, takes renewals from kept requests, and never calls the key lost', async () => {
      const dir = await newCluster({ externalCA: true });
      const [first, later] = [await signAll(dir), await signAll(dir, { days: 600 })];
      expect(await pkiOk(['ca', 'import', first, '--dir', dir])).toContain(
        'super-admin.conf apply -f',
      );
      const old = certificateAt(dir, 'users/admin.conf');
      await importCertificates({ dir, paths: [later] });
      expect(+certificateAt(dir, 'users/admin.conf').notAfter).toBeGreaterThan(+old.notAfter);
      expect((await importCertificates({ dir, paths: [first] })).files).toEqual([]);
      expect(fs.existsSync(join(dir, 'ca/pending'))).toBe(false);

      const out = join(tempDir(), 'a');
      await expect(issue({ dir, profile: 'user', cn: 'a', out })).rejects.toThrow('externalCA');
      const certificates = [join(dir, 'users/admin.conf')];
      await expect(revoke({ dir, certificates })).rejects.toThrow('only the outside CA can sign');
    });
  });
});
