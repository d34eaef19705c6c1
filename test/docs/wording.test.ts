import * as fs from 'node:fs';
import { join } from 'node:path';
import { expect, it } from 'vitest';
import { parseAst } from 'vitest/node';
import { CATALOG, commandsIn, loadCommand } from '../../src/cli/catalog.ts';
import { flagFor } from '../../src/cli/flag-names.ts';
import { PROJECT, read } from '../harness/pki.ts';

const SOURCE = join(PROJECT, 'src');
const FILES = fs.readdirSync(SOURCE, { recursive: true }).filter((file) => file.endsWith('.ts'));
const commands = Object.keys(CATALOG).filter((name) => commandsIn(name).length === 0);
const OWN_FLAGS = new Set(
  (await Promise.all(commands.map(loadCommand))).flatMap(({ flags }) =>
    Object.keys(flags).map((name) => `--${name}`),
  ),
);

/** whoami and can-i borrow these from the API server, whose flags any message may name. */
const KUBERNETES_FLAGS = [
  '--authorization-mode',
  '--client-ca-file',
  '--service-account-key-file',
  '--token-auth-file',
];
const OTHER_PROGRAMS = /\b(kubectl|kubeadm|crictl|systemctl|etcdctl) [a-z-]/;
/** Help speaks of no cluster, and the builder writes the commands and their flags. */
const HELP_FILES = ['cli/arguments.ts', 'cli/catalog.ts', 'cli/help.ts', 'support/command-line.ts'];
const HELP_KEYS = ['describe', 'details', 'examples'];
/** A step that a person carries out may speak of a command. The one to run is in its `command`. */
const isStepProse = (file, [parent, outer]) =>
  file.endsWith('/rollout.ts') && [parent, outer].some(({ key }) => key?.name === 'text');
/** Sentences that speak of a command, and ask nobody to run it. */
const MENTIONS = [
  /\bas pki \w+ (would|does)\b/,
  /\bthe next pki \w+ (will|has)\b/,
  /^pki flags (does not|makes) /,
  /^Accept the tokens of pki token bootstrap/,
  /^such as: pki can-i /,
  /\bthe PREFIX of pki issue\b/,
  /\bsince pki \$ was interrupted\b/,
  /\bpki status, doctor, renew and rotate all take\b/,
  // This one reads nothing but its input.
  /\| pki inspect -$/,
];

/** Each node of each source file, with those around it, the nearest first. */
function* walk(node, around, file) {
  if (node === null || typeof node !== 'object') return;
  if (node.type) yield { node, around, file };
  const inner = node.type ? [node, ...around] : around;
  for (const child of Object.values(node)) yield* walk(child, inner, file);
}

function textOf(node) {
  if (node.type === 'TemplateLiteral') return node.quasis.map(({ value }) => value.raw).join('$');
  return node.type === 'Literal' && typeof node.value === 'string' ? node.value : undefined;
}

const [texts, calls] = [[], []];
for (const name of FILES.filter((file) => !HELP_FILES.includes(file))) {
  for (const found of walk(parseAst(read(SOURCE, name), { lang: 'ts' }), [], name)) {
    const text = textOf(found.node);
    const isHelp = () => found.around.some(({ key }) => HELP_KEYS.includes(key?.name));
    if (text !== undefined && !isHelp() && !isStepProse(name, found.around))
      texts.push({ ...found, text });
    if (found.node.type === 'CallExpression') calls.push(found);
  }
}
const callsTo = (...names) => calls.filter(({ node }) => names.includes(node.callee.name));
const listed = (found) => found.map(({ file, text }) => `${file}: ${text}`);

it('has no suggested command that is written by hand', () => {
  const command = new RegExp(`(?<![\\w/.-])pki (\\$(?!\\\\n)|(${commandsIn('').join('|')})\\b)`);
  const handWritten = texts.filter(({ text, around: [parent] }) =>
    text === 'pki'
      ? commandsIn('').includes(parent.elements?.[1]?.value)
      : command.test(text) && !MENTIONS.some((mention) => mention.test(text)),
  );
  expect(listed(handWritten), 'use suggest() or pkiCommand()').toEqual([]);
});

it("spells none of the program's flags in a message of the library", () => {
  const spelled = texts.filter(({ file, text, around: [parent] }) => {
    if (file.startsWith('cli/') || OTHER_PROGRAMS.test(text)) return false;
    // A lone flag is a word of some command, unless it heads an error.
    const isWord = /^--[\w-]+(=\S*)?$/.test(text) && parent.callee?.name !== 'at';
    const flags = isWord ? [] : (text.match(/--[a-z][a-z-]*/g) ?? []);
    return flags.some((flag) => OWN_FLAGS.has(flag) && !KUBERNETES_FLAGS.includes(flag));
  });
  expect(listed(spelled), 'use option()').toEqual([]);
});

it('names only options that the library takes, and that have a flag', () => {
  const library = FILES.filter((file) => file.startsWith('library/'))
    .map((file) => read(SOURCE, file))
    .join();
  const names = callsTo('option').flatMap(({ node }) => node.arguments[0].value ?? []);
  expect(names).toContain('caExpiry');
  const isReal = (name) =>
    OWN_FLAGS.has(flagFor(name)) && new RegExp(`\\b${name}[:,]`).test(library);
  expect(names.filter((name) => !isReal(name))).toEqual([]);
});

it('suggests only flags that the command takes', async () => {
  const refused = [];
  let checked = 0;
  for (const { node, file } of callsTo('suggest', 'pkiCommand', 'pkiArgv')) {
    const words = node.arguments.map(({ value }) => value);
    const [name, ...rest] = node.callee.name === 'suggest' ? words : words.slice(1);
    if (name === undefined) continue;
    const { flags } = await loadCommand(commands.find((known) => name.startsWith(known)));
    const given = rest.filter((word) => /^--\w/.test(word));
    checked += given.length;
    refused.push(...given.flatMap((flag) => (flag.slice(2) in flags ? [] : `${file}: ${flag}`)));
  }
  expect(checked).toBeGreaterThan(0);
  expect(refused).toEqual([]);
});

it('words no message while a module loads, when no call is under way', () => {
  const early = callsTo('option', 'programOnly', 'suggest').filter(
    ({ around }) => !around.some(({ type }) => type.includes('Function')),
  );
  expect(early.map(({ file }) => file)).toEqual([]);
});
