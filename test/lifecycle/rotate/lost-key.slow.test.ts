import * as fs from 'node:fs';
import { join } from 'node:path';
import { expect, it } from 'vitest';
import { rotateCA, rotateServiceAccountKey, status } from '../../../src/index.ts';
import { filesIn } from '../../harness/cluster.ts';
import { pkiOk, read } from '../../harness/pki.ts';
import { clusterFolder, copyOf, expectApplyToChangeNothing } from '../reissue/support.ts';

const ROTATE = { ca: rotateCA, sa: rotateServiceAccountKey };

it.each([
  ['ca', 'started', 'cluster', 'deleted'],
  ['ca', 'switched', 'node', 'damaged'],
  ['sa', 'started', 'node', 'deleted'],
  ['sa', 'switched', 'cluster', 'damaged'],
])(
  'rotate %s goes on from %s in a %s folder with the signing key %s',
  async (kind, stage, tree, how) => {
    const cluster = await clusterFolder();
    const dir = tree === 'cluster' ? cluster : copyOf(join(cluster, 'nodes/cp-1'));
    const stem = `${tree === 'cluster' ? 'ca' : 'pki'}/${kind}`;
    const options = { paths: [dir] };
    const rotations = async () => (await status(options)).rotations;
    await ROTATE[kind]('start', options);
    if (stage === 'switched') await ROTATE[kind]('switch', options);
    const lost = read(dir, `${stem}.key`);
    const standby = read(dir, `${stem}-${stage === 'started' ? 'next' : 'previous'}.key`);
    for (const path of filesIn(dir).filter((path) => read(dir, path) === lost))
      if (how === 'deleted') fs.rmSync(join(dir, path));
      else fs.writeFileSync(join(dir, path), lost.slice(0, 100));
    expect(await rotations()).toMatchObject([{ kind, stage }]);

    const [wayOn, dropping] = stage === 'started' ? ['switch', 'abort'] : ['abort', 'finish'];
    await expect(ROTATE[kind](dropping, { ...options, force: true })).rejects.toThrow(
      'key that signs',
    );
    const { hint } = await ROTATE[kind](wayOn, options).catch((error) => error);
    expect(hint).toContain('restore it');
    await pkiOk(/pki (rotate .*)/.exec(hint)[1].split(' '));
    expect(read(dir, `${stem}.key`)).toBe(standby);
    await ROTATE[kind](stage === 'started' ? 'finish' : 'abort', options);
    expect(await rotations()).toEqual([]);
    expect(read(dir, `${stem}.${kind === 'ca' ? 'crt' : 'pub'}`).match(/BEGIN/g)).toHaveLength(1);
    if (tree === 'cluster') await expectApplyToChangeNothing(dir);
  },
);

it('does not finish after a half-written switch', async () => {
  const dir = await clusterFolder();
  const key = join(dir, 'nodes/cp-1/pki/apiserver.key');
  const staging = join(dir, 'nodes/cp-1/pki/.pki-0123abcd.tmp');
  await rotateCA('start', { dir });
  const old = fs.readFileSync(key);
  await rotateCA('switch', { dir });
  fs.rmSync(join(dir, '.pki'), { recursive: true });
  fs.mkdirSync(staging);
  fs.renameSync(key, join(staging, '.apiserver.key.pki-0123abcd.tmp'));
  fs.writeFileSync(key, old);
  await expect(rotateCA('finish', { dir })).rejects.toThrow('does not match its key');
  fs.copyFileSync(join(staging, '.apiserver.key.pki-0123abcd.tmp'), key);
  await expect(rotateCA('finish', { dir })).rejects.toThrow('interrupted change');
  fs.rmSync(staging, { recursive: true });
  expect((await rotateCA('finish', { dir })).stage).toBe('finished');
});
