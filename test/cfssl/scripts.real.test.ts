import * as fs from 'node:fs';
import { delimiter, dirname, join } from 'node:path';
import { expect, test } from 'vitest';
import { startControlPlane } from '../harness/control-plane.ts';
import { exec, pki, pkiOk, PROGRAM, PROJECT, read, snapshot, tempDir } from '../harness/pki.ts';
import { freePort } from '../harness/processes.ts';
import { describeWith, program } from '../harness/programs.ts';
import { cfsslFlags } from '../harness/trees.ts';
import { CA, caFiles, ours } from './dialect.ts';

describeWith(['etcd', 'kube-apiserver', 'kubectl'], "a guide's script", () => {
  test('boots an API server, with cfssl and cfssljson as symlinks to the program', async () => {
    const [bin, cwd, port] = [tempDir(), tempDir(), await freePort()];
    for (const name of ['cfssl', 'cfssljson']) fs.symlinkSync(PROGRAM, join(bin, name));
    const folders = [bin, dirname(process.execPath), dirname(program('kubectl')), process.env.PATH];
    const env = { PATH: folders.join(delimiter), SERVER: `https://127.0.0.1:${port}` };
    const { code, stderr } = await exec('bash', [join(PROJECT, 'test/cfssl/guide.sh')], {
      cwd,
      env,
    });
    expect(stderr).toContain('pki: warning: an empty host is left out');
    expect(stderr).toContain('pki: warning: the certificate ends with its CA');
    expect(code).toBe(0);

    const admin = join(cwd, 'admin.kubeconfig');
    const cluster = await startControlPlane({ port, admin, flags: cfsslFlags(cwd) });
    expect(await cluster.kubectlOk(admin, ['create', 'namespace', 'made'])).toContain('created');
    expect(await cluster.whoami(join(cwd, 'worker-1.kubeconfig'))).toMatchObject({
      username: 'system:node:worker-1',
      groups: ['system:nodes', 'system:authenticated'],
    });
    const served = await pkiOk(['cfssl', 'certinfo', '-domain', `127.0.0.1:${port}`]);
    expect(JSON.parse(served).pem).toBe(read(cwd, 'kubernetes.pem'));
    await cluster.stop();
  });
});

const newCa = () => ours('gencert -initca csr', { csr: { CN: 'ca' } });
const split = (cwd, input, ...args) => pki(['cfssljson', ...args], { cwd, input });

test('cfssljson replaces files, says so, and keeps each replaced key', async () => {
  const [cwd, first, second] = [tempDir(), await newCa(), await newCa()];
  expect(await split(cwd, first.output, '-bare', 'ca')).toEqual({
    code: 0,
    stdout: '',
    stderr: '',
  });
  fs.chmodSync(join(cwd, 'ca.pem'), 0o640);
  const { stderr } = await split(cwd, second.output, '-bare', 'ca');
  const [, copy] = /kept as (\S+)-key\.pem/.exec(stderr);
  const contents = (base) => [read(cwd, `${base}.pem`), read(cwd, `${base}-key.pem`)];
  expect(contents(copy)).toEqual([first.cert, first.key]);
  expect(contents('ca')).toEqual([second.cert, second.key]);
  expect(snapshot(cwd)['ca.pem']).toMatch(/^640 /);
  expect(snapshot(cwd)[`${copy}-key.pem`]).toMatch(/^600 /);

  const leaf = async () =>
    (await ours(`gencert ${CA} csr`, { ...caFiles(first), csr: { CN: 'a' } })).output;
  await split(cwd, await leaf(), '-bare', 'a');
  const oldKey = read(cwd, 'a-key.pem');
  fs.rmSync(join(cwd, 'a.pem'));
  const again = await split(cwd, await leaf(), '-bare', 'a');
  expect(read(cwd, /a-key.pem held another key.* as (\S+)/.exec(again.stderr)[1])).toBe(oldKey);
});

test('cfssljson writes nothing for bad input or a dry run, and never quotes a key', async () => {
  const [cwd, { output, key }] = [tempDir({ 'ca.csr/file': '' }), await newCa()];
  const before = snapshot(cwd);
  const cases = [
    ['', ['-bare'], /standard input: is empty/],
    [output.slice(0, -30), ['-bare'], /is not a JSON object/],
    [output, [], /hint: add -bare/],
    ['{"success":false,"errors":[{"message":"no"}]}', [], /the request failed: no/],
    ['{"other":1}', ['-bare'], /holds no certificate/],
    [output, ['-bare', 'ca'], /ca\.csr/],
  ];
  for (const [input, args, message] of cases) {
    const { code, stderr } = await split(cwd, input, ...args);
    expect([code, stderr]).toEqual([2, expect.stringMatching(message)]);
    expect(stderr).not.toContain(key.split('\n')[1].slice(10, 20));
  }
  expect((await split(cwd, output, '-bare', '-dry-run')).stdout).toContain(
    'Would write cert-key.pem',
  );
  expect(snapshot(cwd)).toEqual(before);
});

test('cfssljson reads -f, and writes bundles and OCSP responses', async () => {
  const result = { bundle: { bundle: 'chain', root: 'root' } };
  const cwd = tempDir({ in: JSON.stringify({ result, ocspResponse: 'aGk=', encrypted_key: 'k' }) });
  await pkiOk(['cfssljson', '-f', 'in', '-bare', 'x'], { cwd });
  const names = ['x-bundle.pem', 'x-root.pem', 'x-response.der', 'x-key.enc'];
  expect(names.map((name) => read(cwd, name))).toEqual(['chain\nroot', 'root', 'hi', 'k']);
});
