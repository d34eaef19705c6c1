import { join } from 'node:path';
import { describe, expect, it } from 'vitest';
import { importCertificates } from '../../src/operations/ca/import.ts';
import { requestCertificates } from '../../src/operations/ca/request.ts';
import { doctor } from '../../src/operations/doctor.ts';
import { issue } from '../../src/operations/issue.ts';
import { renew } from '../../src/operations/renew.ts';
import { whoami } from '../../src/operations/whoami.ts';
import { NULL } from '../../src/x509/der.ts';
import { readPrivateKey } from '../../src/x509/keys.ts';
import { nodeWith } from '../access/files.ts';
import { newCluster } from '../harness/cluster.ts';
import { read, snapshot, tempDir } from '../harness/pki.ts';
import * as f from './forge.ts';

const having = (extensions) => ({ extensions });
const constrained = (lists) => having({ constraints: f.nameConstraints(lists) });

// Each row changes the root or the CA below it, and gives what every command must say.
// prettier-ignore
const BAD_CHAINS = [
  ['a version 1 intermediate', {}, { version: 1 }, /is not a CA/],
  ['an intermediate that is no CA', {}, having({ basic: f.basicConstraints(false) }), /is not a CA/],
  ['a root without basic constraints', having({ basic: undefined }), {}, /is not a CA/],
  ['no keyCertSign', {}, having({ usage: f.keyUsage(f.SIGNS_DATA) }), /keyCertSign/],
  ['a path too long', having({ basic: f.basicConstraints(true, 0) }), {}, /path length 0/],
  ['a root for code signing', having({ extended: f.extendedUsage('1.3.6.1.5.5.7.3.3') }), {}, /extended key usage that leaves out/],
  ['an excluded name', constrained({ excluded: ['dns:cp-1'] }), {}, /forbid cp-1/],
  ['an address not permitted', {}, constrained({ permitted: ['ip:0a000000ff000000'] }), /forbid 127.0.0.1/],
  ['constraints on subjects', {}, constrained({ excluded: ['dir:other'] }), /cannot check/],
  ['malformed constraints', {}, constrained({ excluded: ['dns:a..test'] }), /constraints are malformed/],
  ['an unknown critical extension', having({ own: f.extension('1.2.3.4', NULL, true) }), {}, /critical extension 1.2.3.4/],
  ['a repeated extension', {}, having({ again: f.basicConstraints(true) }), /2.5.29.19 twice/],
  ['a negative serial', {}, { serial: 'ff01' }, /negative serial/],
  ['SHA-1', {}, { hash: 'sha1' }, /signed with ecdsa-sha1/],
  ['a short PSS salt', { key: f.sharedKey('rsa2048', 'root') }, { salt: 20 }, /RSA-PSS parameters/],
  ['a root with a short key', { key: f.sharedKey('rsa768', 'root') }, {}, /key of rsa-768/],
  ['an expired root', { days: [-9, -1] }, {}, /expired on/],
  ['an intermediate from the future', {}, { days: [1, 900] }, /valid (before|only from)/],
];
const GOOD_CHAINS = [
  ['a plain chain', {}, {}],
  ['a version 1 root', { version: 1 }, {}],
  ['a root that signed itself with SHA-1', { hash: 'sha1' }, {}],
  ['RSA-PSS', { key: f.sharedKey('rsa2048', 'root') }, { salt: 32 }],
  ['constraints that are met', constrained({ excluded: ['dns:bank.test'] }), {}],
  ['a path just long enough', having({ basic: f.basicConstraints(true, 1) }), {}],
];

/** What each command has against the chain, as text; empty if it has nothing. */
async function objections(rootChange, middleChange) {
  const authority = (name, change) =>
    f.changed({ name, key: f.sharedKey('p256', name), days: [-1, 4000], extensions: f.CA }, change);
  const root = f.forge(authority('root', rootChange));
  const middle = f.forge(authority('middle', middleChange), root);
  const names = f.altNames(['dns:cp-1', 'ip:7f000001']);
  const leaf = f.forge(
    { name: 'dodo', key: f.sharedKey('p256', 'leaf'), extensions: { ...f.LEAF, names } },
    middle,
  );
  const node = nodeWith(['--client-ca-file=/etc/kubernetes/pki/root.crt'], {
    'pki/root.crt': root.pem,
    'pki/middle.crt': middle.pem,
    'pki/middle.key': middle.keyPem,
    'pki/dodo.crt': leaf.pem + middle.pem,
    'pki/dodo.key': leaf.keyPem,
  });
  const at = (name) => join(node, 'pki', name);
  const refusal = async (dir, run) => {
    const before = snapshot(dir, { state: false });
    const reason = await run().catch((error) => error.message);
    if (typeof reason !== 'string') return '';
    expect(snapshot(dir, { state: false })).toEqual(before);
    return reason;
  };

  const dir = await newCluster({}, { configOnly: true });
  await requestCertificates({ dir, issuers: ['cluster'] });
  const { publicKey } = readPrivateKey(read(dir, 'ca/ca-next.key'));
  const answer = f.forge({ ...authority('middle', middleChange), publicKey }, root);
  const delivery = tempDir({ 'ca.crt': answer.pem, 'root.crt': root.pem });
  const out = tempDir({ 'chain.crt': middle.pem + root.pem });

  const { findings } = await doctor({ paths: [node] });
  return {
    doctor: findings
      .filter(({ severity, path }) => severity === 'error' && path.endsWith('.crt'))
      .filter(({ rule }) => rule !== 'file-mode')
      .map(({ message }) => message)
      .join('\n'),
    whoami:
      (await whoami({ credential: at('dodo.crt'), clientCaFile: at('root.crt') })).reason ?? '',
    issue: await refusal(out, () =>
      issue({
        profile: 'user',
        cn: 'dodo',
        sans: ['cp-1', '127.0.0.1'],
        caCert: join(out, 'chain.crt'),
        caKey: at('middle.key'),
        out: join(out, 'dodo'),
      }),
    ),
    renew: await refusal(node, async () => {
      const { renewed, skipped } = await renew({ paths: [node], all: true, expiry: '400d' });
      return renewed.length > 0
        ? undefined
        : `nothing renewed: ${skipped.map(({ reason }) => reason)}`;
    }),
    import: await refusal(dir, () => importCertificates({ dir, paths: [delivery] })),
  };
}

const fromAll = (answer) =>
  Object.fromEntries(['doctor', 'whoami', 'issue', 'renew', 'import'].map((key) => [key, answer]));

describe('doctor, whoami, issue, renew and ca import', () => {
  it.each(BAD_CHAINS)('all refuse %s', async (_, root, middle, reason) => {
    expect(await objections(root, middle)).toEqual(fromAll(expect.stringMatching(reason)));
  });

  it.each(GOOD_CHAINS)('all accept %s', async (_, root, middle) => {
    expect(await objections(root, middle)).toEqual(fromAll(''));
  });
});
