import { createHash } from 'node:crypto';
import * as fs from 'node:fs';
import { join } from 'node:path';
import { expect, it } from 'vitest';
import { apply, history, status, undo } from '../../src/index.ts';
import { certificateAt, newCluster } from '../harness/cluster.ts';
import { read } from '../harness/pki.ts';

// `.pki/` is spelt out here as format 1 has it. A later format must keep this test passing unedited.
it('opens a folder of format 1', async () => {
  const dir = await newCluster();
  const { sha256, serial } = certificateAt(dir, 'users/admin.conf');
  const lines = (...values) => values.map((value) => `${JSON.stringify(value)}\n`).join('');
  const time = '2027-01-01T00:00:00.000Z';
  const gone = {
    sha256: 'a'.repeat(64),
    serial: 'abcdef',
    subject: 'CN=gone',
    user: 'gone',
    groups: [],
    sans: [],
    isCA: false,
  };
  const record = lines(
    {
      time,
      event: 'issued',
      ...gone,
      notBefore: time,
      notAfter: '2099-01-01T00:00:00Z',
      issuerKeyId: 'b'.repeat(64),
      path: 'gone.crt',
    },
    { time, event: 'revoked', sha256, serial },
  );
  const header = {
    format: 1,
    id: 1,
    token: '00000000',
    time,
    command: 'edit',
    summary: '',
    root: dir,
    recordSize: record.length,
    events: 0,
    undoable: true,
  };
  const before = {
    content: btoa('old'),
    mode: 0o640,
    uid: process.getuid(),
    gid: process.getgid(),
  };
  const files = {
    'notes.txt': 'new',
    'users/left.conf': '',
    '.pki/format': 'kube-pki 1\n',
    '.pki/issued.jsonl': record,
    '.pki/history/000001.jsonl': lines(header, {
      path: 'notes.txt',
      before,
      after: createHash('sha256').update('new').digest('hex'),
    }),
    '.pki/applied.json': lines({
      name: 'kept',
      files: ['users/left.conf'],
      terms: { scheduler: ['ecdsa-p256', 1000] },
      flags: {},
      checked: {},
    }),
  };
  for (const [name, content] of Object.entries(files)) fs.writeFileSync(join(dir, name), content);

  expect((await history({ path: dir })).changes).toMatchObject([{ command: 'edit' }]);
  expect(JSON.stringify(await status({ dir, serial: 'abcdef' }))).toContain('CN=gone');
  await undo({ path: dir });
  expect(read(dir, 'notes.txt')).toBe('old');
  const applied = await apply({ dir });
  expect(applied.name).toBe('kept');
  expect(applied.issued.map(({ reason }) => reason)).toEqual([
    'the lifetime is now 365d',
    'it was revoked',
  ]);
  expect(fs.existsSync(join(dir, 'users/left.conf'))).toBe(false);
});
