import { join } from 'node:path';
import { beforeAll, expect, it } from 'vitest';
import { execOk, pkiOk, PROGRAM, read, tempDir } from '../harness/pki.ts';

const cwd = tempDir({
  'list-modules.cjs': `process.on('exit', () => {
    require('node:fs').writeFileSync('modules.json', JSON.stringify(Object.keys(require.cache)));
  });`,
});

/** Whether the command loads asn1js, on which @peculiar's layers and pkijs are built. */
async function loadsAsn1Library(line) {
  const hook = ['--require', join(cwd, 'list-modules.cjs')];
  await execOk(process.execPath, [...hook, PROGRAM, ...line.split(' ')], { cwd });
  return JSON.parse(read(cwd, 'modules.json')).some((file) => read(file).includes('fromBER'));
}

beforeAll(() => pkiOk(['init', '--dir', 'cluster'], { cwd }));

it.each([
  'init --dir another',
  'status cluster',
  'inspect cluster/ca/ca.crt',
  'renew --all --dir cluster',
  'user add dodo --dir cluster',
])('pki %s loads no ASN.1 library', async (line) => {
  expect(await loadsAsn1Library(line)).toBe(false);
});

it('pki inspect --verbose loads one', async () => {
  expect(await loadsAsn1Library('inspect cluster/ca/ca.crt --verbose')).toBe(true);
});
