import * as fs from 'node:fs';
import { join } from 'node:path';
import { transact } from '../../src/store/store.ts';

// Free of vitest, so that child processes can load it too.

export const stateOf = (dir) => join(dir, '.pki');

/** Commits `files`: contents, or whole changes less their path, by relative path. */
export function change(dir, files, rest = {}, options = {}) {
  const changes = {
    command: 'apply',
    summary: 'a test',
    files: Object.entries(files).map(([name, value]) => ({
      path: join(dir, name),
      ...(typeof value === 'string' || value === null ? { content: value } : value),
    })),
    ...rest,
  };
  return transact(stateOf(dir), options, async () => ({ changes, result: 'done' }));
}

export const recover = (dir) => change(dir, {});

export const issued = (sha256) => ({
  event: 'issued',
  sha256,
  serial: `0${sha256}`,
  subject: `CN=${sha256}`,
  user: sha256,
  groups: [],
  sans: [],
  isCA: false,
  notBefore: '2030-01-01T00:00:00.000Z',
  notAfter: '2031-01-01T00:00:00.000Z',
  issuerKeyId: 'ab',
});

export const key = (content) => ({ content, precious: true });

/** Every file, link and folder with its mode and content, the store's own apart. */
export function tree(dir, prefix = '') {
  const found = {};
  for (const name of fs.readdirSync(join(dir, prefix)).map((item) => join(prefix, item))) {
    if (name.endsWith('.pki')) continue;
    const path = join(dir, name);
    const status = fs.lstatSync(path);
    if (status.isSymbolicLink()) found[name] = `-> ${fs.readlinkSync(path)}`;
    else if (status.isDirectory()) Object.assign(found, { [name]: 'folder' }, tree(dir, name));
    else found[name] = `${(status.mode & 0o777).toString(8)} ${fs.readFileSync(path)}`;
  }
  return found;
}

/** What only an unfinished change or a running one may leave. */
export function litter(dir) {
  const names = fs.readdirSync(dir, { recursive: true });
  return names.filter((name) => /\.tmp($|\/)|\.pki\/(journal|lock)\./.test(name));
}

/** Moves every file from one generation to the next, with every kind of step. */
export function advance(dir) {
  return transact(stateOf(dir), {}, async () => {
    const counter = join(dir, 'generation');
    const next = fs.existsSync(counter) ? Number(fs.readFileSync(counter, 'utf8')) + 1 : 1;
    const files = [
      ...Object.keys(filesOf(next - 1)).map((name) => [name, null]),
      ...Object.entries(filesOf(next)),
    ];
    const changes = {
      command: 'apply',
      summary: `generation ${next}`,
      files: [...new Map(files)].map(([name, content]) => ({
        path: join(dir, name),
        content,
        precious: name.endsWith('.key'),
      })),
      events: [issued(`${next}`)],
    };
    return { changes, result: next };
  });
}

export function filesOf(generation) {
  const names = ['ca/ca.crt', `nodes/${generation}/pki/a.crt`, `nodes/${generation}/b.conf`];
  for (let i = 0; i < 8; i++) names.push(`leaves/${i}.crt`);
  return {
    'ca/ca.key': `key ${generation};`,
    ...Object.fromEntries(names.map((name) => [name, `${name} ${generation}`])),
    generation: `${generation}`,
  };
}
