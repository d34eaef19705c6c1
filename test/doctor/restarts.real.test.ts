import * as fs from 'node:fs';
import { join } from 'node:path';
import { expect, it } from 'vitest';
import { doctor, renew } from '../../src/index.ts';
import { tempDir } from '../harness/pki.ts';
import { describeWith } from '../harness/programs.ts';
import { kubeadmTree } from '../harness/trees.ts';
import { commandsIn } from '../rollout/support.ts';

describeWith(['kubeadm'], "doctor's restarts", () => {
  it('are the commands of the roll-out', async () => {
    const { dir } = await kubeadmTree();
    const [restart] = commandsIn(await renew({ paths: [dir], all: true, dryRun: true }), 'restart');
    fs.copyFileSync(join(dir, 'pki/etcd/peer.key'), join(dir, 'pki/apiserver.key'));
    expect((await doctor({ paths: [dir] })).findings).toMatchObject([
      { rule: 'key-mismatch', next: 'restart kube-apiserver', restarts: [{ command: restart }] },
    ]);
  });

  it('have systemd read an edited unit first', async () => {
    const root = tempDir();
    fs.mkdirSync(join(root, 'etc/systemd/system'), { recursive: true });
    fs.writeFileSync(
      join(root, 'etc/systemd/system/kubelet.service'),
      '[Service]\nExecStart=/usr/bin/kubelet --anonymous-auth=true\n',
    );
    const { findings } = await doctor({ paths: [root] });
    expect(findings.find(({ rule }) => rule === 'open-access').fix).toMatch(
      /: systemctl daemon-reload && systemctl restart kubelet$/,
    );
  });
});
