import * as fs from 'node:fs';
import { join } from 'node:path';
import { execOk, tempDir } from '../../harness/pki.ts';
import { program } from '../../harness/programs.ts';

export const CA_EXTENSIONS =
  'basicConstraints=critical,CA:TRUE\nkeyUsage=critical,keyCertSign,cRLSign,digitalSignature\n';
const NEW_KEY = '-newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes';

/** A company's CA run with openssl: a root, and the intermediate `issuing` under it. */
export async function companyCA({ issuing = CA_EXTENSIONS } = {}) {
  const dir = tempDir();
  const openssl = (line) => execOk(program('openssl'), line.split(' '), { cwd: dir });

  /** Signs a request; without `extensions`, with those that it asks for. */
  async function sign(request, out, { by = 'issuing', extensions, days = 400 } = {}) {
    const file = join(
      tempDir({
        extensions: `${extensions ?? ''}subjectKeyIdentifier=hash\nauthorityKeyIdentifier=keyid\n`,
      }),
      'extensions',
    );
    const copy = extensions === undefined ? 'copy' : 'none';
    await openssl(
      `x509 -req -in ${request} -CA ${by}.crt -CAkey ${by}.key -days ${days} -extfile ${file} -copy_extensions ${copy} -out ${out}`,
    );
    return out;
  }
  async function make(name, subject, options) {
    await openssl(`req -new ${NEW_KEY} -keyout ${name}.key -subj ${subject} -out ${name}.csr`);
    await sign(`${name}.csr`, `${name}.crt`, options);
  }
  await openssl(
    `req -x509 ${NEW_KEY} -keyout root.key -out root.crt -subj /CN=root -days 4000 -addext keyUsage=critical,keyCertSign,cRLSign`,
  );
  await make('issuing', '/CN=issuing', { by: 'root', extensions: issuing, days: 3000 });

  /** Signs every request of a cluster folder into a new folder, and adds the chain. */
  async function signAll(clusterDir, optionsFor = () => ({})) {
    const out = tempDir();
    const requests = fs
      .readdirSync(join(clusterDir, 'requests'), { recursive: true })
      .filter((name) => name.endsWith('.csr'));
    for (const name of requests) {
      const options = { days: 2000, ...optionsFor(name) };
      await sign(
        join(clusterDir, 'requests', name),
        join(out, `${name.replace('/', '-')}.pem`),
        options,
      );
      for (const ca of ['root', 'issuing', options.by ?? 'root'])
        fs.copyFileSync(join(dir, `${ca}.crt`), join(out, `${ca}.crt`));
    }
    return out;
  }
  return { dir, root: join(dir, 'root.crt'), sign, make, signAll };
}
