import * as fs from 'node:fs';
import { join } from 'node:path';
import { beforeAll, describe, expect, it } from 'vitest';
import { execOk, PROJECT, read, tempDir } from '../harness/pki.ts';

// The developer's own npm settings and cache.
const env = { HOME: process.env.HOME, NODE_EXTRA_CA_CERTS: process.env.NODE_EXTRA_CA_CERTS };
const npm = (cwd, ...args) =>
  execOk('npm', [...args, '--prefer-offline', '--no-audit', '--no-fund'], { cwd, env });

const LIBRARY_USE = /```js\n([^]*?)```/.exec(read(PROJECT, 'docs/library.md'))[1];

describe('the package', () => {
  let checkout;
  beforeAll(async () => {
    // A copy, since packing builds anew, and other tests are running the present build.
    checkout = tempDir();
    const names = await execOk(
      'git',
      ['ls-files', '-z', '--cached', '--others', '--exclude-standard'],
      { cwd: PROJECT, env },
    );
    for (const name of names
      .split('\0')
      .filter((path) => path && fs.existsSync(join(PROJECT, path)))) {
      fs.cpSync(join(PROJECT, name), join(checkout, name));
    }
    const git = (...args) =>
      execOk('git', ['-c', 'user.name=test', '-c', 'user.email=test@example.invalid', ...args], {
        cwd: checkout,
      });
    await git('init', '--quiet');
    await git('add', '.');
    await git('commit', '--quiet', '--message', 'Copy');
    fs.symlinkSync(fs.realpathSync(join(PROJECT, 'node_modules')), join(checkout, 'node_modules'));
  });

  async function installAndInit(source) {
    const cwd = tempDir({ 'package.json': '{"type": "module"}' });
    await npm(cwd, 'install', source);
    const run = (name, ...args) => execOk(join(cwd, 'node_modules/.bin', name), args, { cwd });
    expect(await run('pki', 'init')).toContain('Created cluster');
    expect(await run('kube-pki', 'inspect', 'cluster/users/admin.conf')).toContain(
      'kubernetes-admin',
    );
    return { cwd, run };
  }

  it(
    'installs from its tarball, as a program and as a typed library',
    { timeout: 600_000 },
    async () => {
      const tarball = join(
        checkout,
        (await npm(checkout, 'pack', '--silent')).trim().split('\n').at(-1),
      );
      const tool = (name) => join(PROJECT, 'node_modules/.bin', name);
      expect(await execOk(tool('publint'), ['run', tarball, '--strict'])).toContain('All good');
      const { cwd, run } = await installAndInit(tarball);
      await execOk(
        join(cwd, 'node_modules/.bin/pki'),
        ['export', 'pkcs12', 'cluster/users/admin.conf', '--out', 'a.p12'],
        { cwd, env: { PKI_EXPORT_PASSWORD: 'secret' } },
      );
      expect(await run('pki', '--version')).toBe(
        `${JSON.parse(read(PROJECT, 'package.json')).version}\n`,
      );

      fs.rmSync(join(cwd, 'cluster'), { recursive: true });
      fs.writeFileSync(join(cwd, 'use.ts'), LIBRARY_USE);
      const types = ['--types', 'node', '--typeRoots', join(PROJECT, 'node_modules/@types')];
      await execOk(
        tool('tsc'),
        ['use.ts', '--strict', '--module', 'nodenext', '--target', 'es2023', ...types],
        { cwd },
      );
      expect(await execOk(process.execPath, ['use.js'], { cwd })).toBe(
        'robot due\nNOT_A_CLUSTER\n',
      );
      expect(
        JSON.parse(read(cwd, 'node_modules/kube-pki/dist/cluster.schema.json')).required,
      ).toEqual(['nodes']);
    },
  );

  it('installs from a git URL', { timeout: 600_000 }, async () => {
    const { cwd } = await installAndInit(`git+file://${checkout}`);
    expect(fs.existsSync(join(cwd, 'cluster/ca/ca.key'))).toBe(true);
  });
});
