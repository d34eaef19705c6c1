import * as fs from 'node:fs';
import { dirname, join } from 'node:path';
import { describe, expect, it } from 'vitest';
import { CATALOG, commandsIn, loadCommand } from '../../src/cli/catalog.ts';
import { describeFlag } from '../../src/cli/help.ts';
import * as library from '../../src/index.ts';
import { certificateAt } from '../support/cluster.ts';
import { exec, PROGRAM, PROJECT, read, snapshot, tempDir } from '../support/pki.ts';

const PAGES = ['README.md', ...fs.readdirSync(join(PROJECT, 'docs')).map((name) => `docs/${name}`)];

/** A page's shell blocks as one script. kubectl has no cluster here, and `ssh` reaches a folder. */
async function follow(page) {
  const cwd = tempDir();
  const blocks = Array.from(
    read(PROJECT, page).matchAll(/```sh\n([^]*?)```/g),
    ([, block]) => block,
  );
  const lines = blocks
    .join('')
    .replace(/^(npm|kubectl) .*\n/gm, '')
    .replace(/^(.*?) +# exits 1$/gm, '$1 && exit 9 || [ $? = 1 ]');
  const script = `set -eo pipefail
    pki() { "$NODE" "$PROGRAM" "$@"; }
    ssh() { sh -c "\${2//\\/etc\\/kubernetes/$PWD/$1}"; }
    ${lines}`;
  const { code, stdout, stderr } = await exec('bash', ['-c', script], {
    cwd,
    env: { NODE: process.execPath, PROGRAM },
  });
  expect(code, stdout + stderr).toBe(0);
  return { cwd, stdout };
}

async function commandReference() {
  const cell = (text) => text.replaceAll('|', '\\|');
  const sections = Object.keys(CATALOG)
    .filter((name) => commandsIn(name).length === 0)
    .map(async (name) => {
      const { operands, details, flags, examples } = await loadCommand(name);
      const rows = Object.entries(flags).map(([key, flag]) => {
        const spelling = [flag.alias && `-${flag.alias},`, `--${key}`, flag.value]
          .filter(Boolean)
          .join(' ');
        return `| \`${cell(spelling)}\` | ${cell(describeFlag(flag))} |`;
      });
      return [
        `## ${name}`,
        `\`${['pki', name, operands].filter(Boolean).join(' ')}\``,
        [`${CATALOG[name]}.`, details].filter(Boolean).join(' '),
        rows.length > 0 && ['| Flag | Meaning |', '| --- | --- |', ...rows].join('\n'),
        ['```sh', ...examples.flatMap(([line, purpose]) => [`# ${purpose}`, line]), '```'].join(
          '\n',
        ),
      ];
    });
  const head = [
    '# Commands',
    'This page is made from the same source as `pki COMMAND --help`.',
    "Exit codes: 0 fine; 1 the check's answer is no; 2 could not run. Durations are Go's (`8760h`, `1h30m`) plus `d` and `y`. Results go to standard output; progress, warnings and errors to standard error. `NO_COLOR` turns colour off, and `PKI_DEBUG=1` shows an error's stack.",
  ];
  return `${[...head, ...(await Promise.all(sections)).flat()].filter(Boolean).join('\n\n')}\n`;
}

describe('the manual', () => {
  it("has a README whose commands install each node's bundle", async () => {
    const { cwd } = await follow('README.md');
    for (const node of ['cp-1', 'worker-1', 'worker-2']) {
      expect(snapshot(join(cwd, `root@${node}`))).toEqual(
        snapshot(join(cwd, 'cluster/nodes', node)),
      );
    }
  });

  it('has a tutorial that can be followed', async () => {
    const { cwd, stdout } = await follow('docs/tutorial.md');
    expect(fs.readdirSync(join(cwd, 'cluster/nodes')).length).toBe(23);
    expect(certificateAt(cwd, 'cluster/nodes/cp-2/pki/apiserver.crt').sans).toContainEqual({
      type: 'ip',
      value: '10.0.1.42',
    });
    expect(stdout).toContain('\nyes\n');
  });

  it('lists every command as its help does', async () => {
    await expect(await commandReference()).toMatchFileSnapshot('../../docs/commands.md');
  });

  it('lists every function of the library', () => {
    const page = read(PROJECT, 'docs/library.md');
    expect(Object.keys(library).filter((name) => !page.includes(`\`${name}\``))).toEqual([]);
  });

  it('links to every page from the README, and to nothing that is not there', () => {
    const anchorsOf = (path) =>
      Array.from(read(path).matchAll(/^#+ (.*)/gm), ([, title]) =>
        title
          .toLowerCase()
          .replace(/[^\w -]/g, '')
          .replaceAll(' ', '-'),
      );
    const broken = PAGES.flatMap((page) =>
      Array.from(read(PROJECT, page).matchAll(/\]\((?!http)([^)#]*)#?([^)]*)\)/g))
        .filter(([, file, anchor]) => {
          const target = join(PROJECT, file ? join(dirname(page), file) : page);
          return !fs.existsSync(target) || (anchor && !anchorsOf(target).includes(anchor));
        })
        .map(([link]) => `${page} ${link}`),
    );
    expect(broken).toEqual([]);
    expect(
      PAGES.slice(1).filter((page) => !read(PROJECT, 'README.md').includes(`(${page})`)),
    ).toEqual([]);
  });
});
