import * as fs from 'node:fs';
import { join } from 'node:path';
import { expect, it } from 'vitest';
import { certificateAt } from '../harness/cluster.ts';
import { readerIn, sectionsOf } from '../harness/pages.ts';
import { PROJECT, read, snapshot, tempDir } from '../harness/pki.ts';
import { describeWith, KUBERNETES } from '../harness/programs.ts';

describeWith(KUBERNETES, 'a reader', () => {
  it('gets a running cluster from the README', async () => {
    const { pki: quickStart, ...sections } = sectionsOf('README.md');
    const checkout = tempDir();
    fs.symlinkSync(join(PROJECT, 'dist'), join(checkout, 'dist'));
    expect(await readerIn(checkout).follow(quickStart)).toContain('Created cluster');

    const cwd = tempDir();
    const reader = readerIn(cwd, { installDir: join(cwd, 'root@cp-1') });
    await reader.follow(Object.values(sections).join(''));
    for (const node of ['cp-1', 'worker-1', 'worker-2']) {
      expect(snapshot(join(cwd, `root@${node}`))).toEqual(
        snapshot(join(cwd, 'cluster/nodes', node)),
      );
    }
    const plane = await reader.rollOut();
    const admin = join(cwd, 'cluster/users/admin.conf');
    expect(await plane.kubectlOk(admin, ['auth', 'can-i', '*', '*'])).toBe('yes\n');
    await reader.stop();
  });

  it('can follow the tutorial', async () => {
    const cwd = tempDir();
    const reader = readerIn(cwd);
    const output = await reader.follow(read(PROJECT, 'docs/tutorial.md'));
    await reader.stop();
    expect(fs.readdirSync(join(cwd, 'cluster/nodes')).length).toBe(23);
    expect(certificateAt(cwd, 'cluster/nodes/cp-2/pki/apiserver.crt').sans).toContainEqual({
      type: 'ip',
      value: '10.0.1.42',
    });
    expect(output).toContain('\nyes\n');
    expect(output).toMatch(/^dev +Active/m);
  });
});
