import * as fs from 'node:fs';
import { dirname, join } from 'node:path';
import { describe, expect, it } from 'vitest';
import { CATALOG, commandsIn, loadCommand } from '../../src/cli/catalog.ts';
import { describeFlag } from '../../src/cli/help.ts';
import * as library from '../../src/index.ts';
import { PROJECT, read } from '../harness/pki.ts';

const PAGES = ['README.md', ...fs.readdirSync(join(PROJECT, 'docs')).map((name) => `docs/${name}`)];

async function commandReference() {
  const cell = (text) => text.replaceAll('|', '\\|');
  const sections = Object.keys(CATALOG)
    .filter((name) => commandsIn(name).length === 0)
    .map(async (name) => {
      const { operands, details, flags, examples } = await loadCommand(name);
      const rows = Object.entries(flags).map(([key, flag]) => {
        const dashes = flag.alias?.length === 1 ? '-' : '--';
        const spelling = [flag.alias && `${dashes}${flag.alias},`, `--${key}`, flag.value]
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
