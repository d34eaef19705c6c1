import * as fs from 'node:fs';
import { dirname, join } from 'node:path';
import { doctor } from '../../src/operations/doctor.ts';
import { DAY } from '../../src/support/duration.ts';
import { certificatePem, readCertificates } from '../../src/x509/certificate.ts';
import { buildExtensions } from '../../src/x509/extensions.ts';
import { generateKey, readPrivateKey } from '../../src/x509/keys.ts';
import { buildName } from '../../src/x509/name.ts';
import { parseSans } from '../../src/x509/san.ts';
import { signCertificate } from '../../src/x509/sign.ts';
import { execOk, PROGRAM, read, tempDir } from '../harness/pki.ts';
import { program } from '../harness/programs.ts';

/** A copy of `source` to break, with the means to. Paths count from `inner`, inside the copy. */
export function patient(source, inner = '') {
  const root = tempDir();
  fs.cpSync(source, root, { recursive: true });
  return toolsFor(join(root, inner), root);
}

export function toolsFor(dir, root = dir) {
  const at = (path) => join(dir, path);
  const pairAt = (stem) => ({
    certificate: readCertificates(read(at(`${stem}.crt`)))[0],
    key: readPrivateKey(read(at(`${stem}.key`))),
  });
  const tools = {
    root,
    dir,
    at,
    paths: [dir],
    read: (path) => read(at(path)),
    write(path, content, mode = 0o600) {
      fs.mkdirSync(dirname(at(path)), { recursive: true });
      fs.writeFileSync(at(path), content, { mode });
    },
    edit(path, from, to) {
      const edited = tools.read(path).replace(from, to);
      if (edited === tools.read(path)) throw new Error(`${path} has no ${from}`);
      tools.write(path, edited);
    },
    copy: (from, to) => tools.write(to, fs.readFileSync(at(from))),
    remove: (...paths) => paths.forEach((path) => fs.rmSync(at(path), { recursive: true })),
    sh: (command) => sh(command, dir),
    flags: (component, edit) => editFlags(at(`manifests/${component}.yaml`), edit),
    newKey: async (path) => tools.write(path, (await generateKey('ecdsa-p256')).pem),

    /** Writes the pair `stem`, signed by the pair `ca` or by itself. What is not given stays. */
    async sign(stem, { ca, cn, groups = [], sans, usages, isCA, pathLength, days = 365, ...rest }) {
      const old = fs.existsSync(at(`${stem}.crt`)) ? pairAt(stem).certificate : undefined;
      if (!old || rest.rekey) await tools.newKey(`${stem}.key`);
      const key = readPrivateKey(tools.read(`${stem}.key`));
      const attributes = [
        ...groups.map((value) => ({ type: 'O', value })),
        { type: 'CN', value: cn },
      ];
      const purpose = {
        isCA: isCA ?? old?.isCA ?? false,
        pathLength,
        sans: sans ? (sans[0]?.type ? sans : parseSans(sans)) : (old?.sans ?? []),
        usages:
          usages ?? (isCA ? ['cert sign'] : [...old.keyUsages, ...(old.extendedUsages ?? [])]),
      };
      const spec = {
        subject: cn === undefined ? old.subject : buildName(attributes),
        publicKey: key.publicKey,
        extensions: buildExtensions(purpose),
        lifetime: days * DAY,
      };
      const signer = ca ? pairAt(ca) : { key };
      if (rest.as) signer.certificate = { ...signer.certificate, ...rest.as(signer.certificate) };
      const when = new Date(Date.now() - (rest.daysAgo ?? 0) * DAY);
      const { certificate } = await signCertificate(spec, signer, when);
      tools.write(`${stem}.crt`, certificatePem(certificate));
    },

    /** Puts the content of `file` in a kubeconfig's `field`-data. */
    embed(kubeconfig, field, file) {
      const data = Buffer.from(tools.read(file)).toString('base64');
      tools.edit(kubeconfig, new RegExp(`${field}-data: .*`), `${field}-data: ${data}`);
    },

    /** Gives a kubeconfig a new client certificate. */
    async signInto(kubeconfig, options) {
      await tools.sign('temporary', {
        ca: 'pki/ca',
        usages: ['signing', 'client auth'],
        ...options,
      });
      tools.embed(kubeconfig, 'client-certificate', 'temporary.crt');
      tools.embed(kubeconfig, 'client-key', 'temporary.key');
      tools.remove('temporary.crt', 'temporary.key');
    },

    examine: async (options) => (await doctor({ paths: tools.paths, ...options })).findings,
  };
  return tools;
}

let bin;

/** Runs a line as its reader would, with pki and kubectl installed. */
export function sh(command, cwd) {
  if (!bin) {
    bin = tempDir({ pki: `#!/bin/sh\nexec '${process.execPath}' '${PROGRAM}' "$@"\n` });
    fs.chmodSync(join(bin, 'pki'), 0o755);
    fs.symlinkSync(program('kubectl'), join(bin, 'kubectl'));
  }
  return execOk('sh', ['-c', command], { cwd, env: { PATH: `${bin}:${process.env.PATH}` } });
}

/** Does to a static pod what `set --a=1 --b=2`, `remove --a` or `replace --a with --b` says. */
export function editFlags(manifest, edit) {
  const [verb, ...words] = edit.split(' ');
  let text = read(manifest);
  if (verb === 'replace')
    text = text.replace(
      new RegExp(`- ${words[0]}${words[2].includes('=') ? '=.*' : ''}`),
      `- ${words[2]}`,
    );
  for (const flag of verb === 'replace' ? [] : words) {
    text = text.replace(new RegExp(`^ *- ${flag.split('=')[0]}=.*\n`, 'm'), '');
    if (verb === 'set')
      text = text.replace(/^ *(?=- --)/m, (indent) => `${indent}- ${flag}\n${indent}`);
  }
  fs.writeFileSync(manifest, text);
}

/** Carries out a finding's fix, to the letter. */
export async function carryOut({ fix, runnable, next }, cwd) {
  if (runnable) await sh(fix, cwd);
  const [, file, edit] =
    /^in (\S+), ((?:set|remove|replace) --.*)$/.exec(runnable ? next : fix) ?? [];
  if (file) editFlags(file, edit);
  else if (!runnable) throw new Error(`this fix is for a person: ${fix}`);
}

export const serious = (findings) => findings.filter(({ severity }) => severity !== 'note');
