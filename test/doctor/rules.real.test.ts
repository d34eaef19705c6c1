import * as fs from 'node:fs';
import { join, resolve } from 'node:path';
import { beforeAll, describe, expect, it } from 'vitest';
import { RULES } from '../../src/doctor/rules/index.ts';
import { SYMPTOMS } from '../../src/doctor/symptoms.ts';
import { pkiOk, PROJECT, read, snapshot, tempDir } from '../harness/pki.ts';
import { describeWith } from '../harness/programs.ts';
import { kubeadmTree } from '../harness/trees.ts';
import { FOLDER_CASES, KUBEADM_CASES } from './cases.ts';
import { carryOut, patient } from './patients.ts';

function eachCase(cases, makePatient) {
  it('finds nothing before anything is broken', async () => {
    expect(await makePatient().examine()).toEqual([]);
  });

  it.each(cases)(
    '%s: %s for %s, %s',
    async (rule, severity, file, message, spoil, ...[options]) => {
      const p = makePatient();
      await spoil(p);
      const before = snapshot(p.root);
      const examine = async () =>
        (await p.examine()).filter((each) => `${each.rule} ${each.severity}` !== options?.beside);
      const findings = await examine();
      expect(findings).toMatchObject([{ rule, severity, path: resolve(p.dir, file) }]);
      expect(findings[0].message).toMatch(message);
      expect(snapshot(p.root)).toEqual(before);
      if (options?.manual) return;
      await carryOut(findings[0], p.root);
      for (const stage of options?.rotates ? ['switch', 'finish --force'] : [])
        await p.sh(`pki rotate ${options.rotates} ${stage} .`);
      expect(await examine()).toEqual([]);
    },
  );
}

describeWith(['kubeadm', 'kubectl', 'openssl'], 'one fault in a kubeadm tree', () => {
  let tree;
  beforeAll(async () => (tree = await kubeadmTree()));
  eachCase(KUBEADM_CASES, () => patient(tree.root, 'etc/kubernetes'));
});

describeWith(['kubectl'], 'one fault in a cluster folder', () => {
  const dir = join(tempDir(), 'cluster');
  beforeAll(() =>
    pkiOk(['init', '--dir', dir, '--control-plane=cp-1=10.0.0.1', '--worker=w-1=10.0.0.2']),
  );
  eachCase(FOLDER_CASES, () => patient(dir));
});

describe('the list of rules', () => {
  const ids = RULES.map(({ id }) => id);

  it('has each file of the folder once, under its id', () => {
    const files = fs.readdirSync(join(PROJECT, 'src/doctor/rules'));
    expect([...ids, 'index'].map((id) => `${id}.ts`).sort()).toEqual(files.sort());
  });

  it('has a case for each rule that one tree can show', () => {
    const tested = new Set([...KUBEADM_CASES, ...FOLDER_CASES].map(([rule]) => rule));
    const elsewhere = ['two-rotations', 'nodes-disagree', 'live-differs', 'live-unreachable'];
    expect(ids.filter((id) => !tested.has(id))).toEqual(elsewhere);
  });

  it('is the one in the documentation, and so is the list of errors', () => {
    const rows = [...read(PROJECT, 'docs/doctor.md').matchAll(/^\| `([\w-]+)` /gm)];
    const listed = [...ids, 'pasted-error', ...SYMPTOMS.map(({ id }) => id)];
    expect(rows.map(([, id]) => id).sort()).toEqual(listed.sort());
  });

  it('holds every rule that an error is traced to', () => {
    expect(ids).toEqual(expect.arrayContaining(SYMPTOMS.flatMap(({ rules }) => rules)));
  });
});
