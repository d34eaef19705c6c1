import * as fs from 'node:fs';
import { join } from 'node:path';
import { beforeAll, expect, it } from 'vitest';
import { renew } from '../../../src/operations/renew.ts';
import { rotateCA, rotateServiceAccountKey } from '../../../src/operations/rotate.ts';
import { describeWith } from '../../harness/programs.ts';
import { kubeadmTree } from '../../harness/trees.ts';
import { clusterFolder, copyOf, inDays } from '../reissue/support.ts';

/** A rotation must keep nothing in a backup, which its owner may delete at any time. */
async function expectToOutliveBackup(dir, folder, backup) {
  fs.cpSync(join(dir, folder), join(dir, backup), { recursive: true });
  const rotations = [rotateCA, rotateServiceAccountKey];
  for (const rotate of rotations) await rotate('start', { paths: [dir] });
  fs.rmSync(join(dir, backup), { recursive: true });
  for (const rotate of rotations)
    expect((await rotate('switch', { paths: [dir], force: true })).stage).toBe('switched');
}

it.each(['ca.bak', 'backup'])('a rotation keeps its keys in ca/, not in %s/', async (backup) => {
  await expectToOutliveBackup(await clusterFolder(), 'ca', backup);
});

describeWith(['kubeadm'], 'a node made by kubeadm', () => {
  let made;
  beforeAll(async () => (made = (await kubeadmTree()).root));
  const node = () => join(copyOf(made), 'etc/kubernetes');

  it.each(['pki.bak', 'backup'])('keeps new keys in pki/, not in %s/', async (backup) => {
    await expectToOutliveBackup(node(), 'pki', backup);
  });

  it("keeps its state in pki/, not in a backup's copy of it", async () => {
    const dir = node();
    await renew({ paths: [join(dir, 'pki')], all: true });
    await expectToOutliveBackup(dir, 'pki', 'pki.bak');
  });

  it('is told of the kubeconfigs that are due when only pki/ is renewed', async () => {
    const dir = node();
    const notesAt = async (now) => (await renew({ paths: [join(dir, 'pki')], now })).notes.join();
    expect(await notesAt(inDays(1))).toBe('');
    expect(await notesAt(inDays(300))).toMatch(/admin\.conf.*due too/);
  });
});
