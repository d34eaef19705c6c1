import { basename, join } from 'node:path';
import { UNKNOWN } from '../../kubernetes/parse-flags.ts';
import { listFolder } from '../../store/layout.ts';
import { unique } from '../../support/collections.ts';
import { PkiError } from '../../support/errors.ts';
import { decodeText } from '../../support/files.ts';
import type { InventoryFile } from '../model.ts';
import { Environment, parseAssignment } from './environment.ts';
import type { Launch } from './launch.ts';

/** In order of precedence, the highest first. */
export const UNIT_FOLDERS = [
  '/etc/systemd/system',
  '/run/systemd/system',
  '/usr/lib/systemd/system',
  '/lib/systemd/system',
];
const MAX_UNIT_BYTES = 1024 * 1024;

/** One line of a unit's [Service] section. */
interface UnitSetting {
  value: string;
  file: InventoryFile;
}

export interface UnitFiles {
  /** A file on this machine. */
  open(path: string): Promise<InventoryFile | undefined>;
  /** What a path in the unit is on this machine. */
  locate(written: string): string | undefined;
}

/** The unit that a unit file or a drop-in belongs to, and the folder that it is found in. */
export function parseUnitPath(path: string): { unit: string; folder: string } | undefined {
  const match = /^(.*)\/([^/]+\.service)(?:\.d\/[^/]+\.conf)?$/.exec(path);
  return match ? { unit: match[2]!, folder: match[1]! } : undefined;
}

/** What systemd would run for `unit`, given its drop-ins and environment files. */
export async function readService(
  unit: string,
  folders: string[],
  files: UnitFiles,
): Promise<Launch | undefined> {
  const dropIns = folders.flatMap((folder) => confFilesIn(join(folder, `${unit}.d`)));
  const layers = [
    folders.map((folder) => join(folder, unit)),
    ...unique(dropIns.map((path) => basename(path)))
      .sort()
      .map((name) => dropIns.filter((path) => basename(path) === name)),
  ];
  const settings = new Map<string, UnitSetting[]>();
  for (const candidates of layers) {
    let file: InventoryFile | undefined;
    for (const path of candidates) file ??= await files.open(path);
    for (const [key, value] of readServiceSection(file)) {
      // An empty value clears the list.
      if (value === '' || !settings.has(key)) settings.set(key, []);
      if (value !== '')
        settings.get(key)!.push({ value: expandSpecifiers(value, unit), file: file! });
    }
  }

  const command = settings.get('ExecStart')?.at(-1);
  if (!command) return undefined;
  const environment = await readEnvironment(settings, files);
  const [, prefixes, line] = /^([-@:+!]*)(.*)$/s.exec(command.value)!;
  // After `@`, the second word is the name that the program is given. `:` turns variables off.
  const words = splitWords(line!).filter((_, index) => index !== 1 || !prefixes!.includes('@'));
  return {
    words: prefixes!.includes(':') ? words : expandVariables(words, environment),
    file: command.file,
    environment,
    workingDirectory: settings.get('WorkingDirectory')?.at(-1)?.value.replace(/^-/, ''),
  };
}

/** Environment files override `Environment`, wherever they are named. */
async function readEnvironment(
  settings: Map<string, UnitSetting[]>,
  files: UnitFiles,
): Promise<Environment> {
  const environment = new Environment();
  for (const { value, file } of settings.get('Environment') ?? []) {
    for (const assignment of splitWords(value).map(parseAssignment))
      if (assignment) environment.set(...assignment, file);
  }
  for (const { value } of settings.get('EnvironmentFile') ?? []) {
    const written = value.replace(/^-/, '');
    const isOnePath = !written.includes(UNKNOWN) && !/[*?[]/.test(written);
    const path = isOnePath ? files.locate(written) : undefined;
    const file = path === undefined ? undefined : await files.open(path);
    for (const [name, text] of readEnvironmentFile(file)) environment.set(name, text, file!);
    // A `-` says that the file need not exist.
    if (!file && path !== undefined && written === value) environment.absentFiles.push(written);
    if (file ? file.errors.length > 0 : !isOnePath || written === value)
      environment.unread = written.replaceAll(UNKNOWN, '*');
  }
  for (const { value } of settings.get('UnsetEnvironment') ?? [])
    for (const name of splitWords(value)) environment.variables.delete(name);
  return environment;
}

/** Fills in the specifiers that the unit's name gives. The others, such as `%H`, are the node's. */
function expandSpecifiers(text: string, unit: string): string {
  const [name, prefix, instance = ''] = /^([^@]*)(?:@(.*))?/.exec(basename(unit, '.service'))!;
  const known: Record<string, string> = { '%': '%', n: unit, N: name, p: prefix!, i: instance };
  return text.replace(/%([%a-z])/gi, (_, letter: string) => known[letter] ?? UNKNOWN);
}

function confFilesIn(folder: string): string[] {
  try {
    return listFolder(folder)
      .filter((name) => name.endsWith('.conf'))
      .map((name) => join(folder, name));
  } catch {
    // The scan reports a folder that cannot be read.
    return [];
  }
}

function readText(file: InventoryFile | undefined): string {
  if (!file) return '';
  if (file.bytes.length <= MAX_UNIT_BYTES) return decodeText(file.bytes);
  file.errors = [new PkiError('INPUT_TOO_LARGE', `${file.path}: over the limit of 1 MiB`)];
  return '';
}

function readServiceSection(file: InventoryFile | undefined): [string, string][] {
  const joined = readText(file)
    .split('\n')
    .map((line) => line.trim())
    .filter((line) => !/^[#;]/.test(line))
    .join('\n')
    .replaceAll('\\\n', ' ');
  let section: string | undefined;
  return joined.split('\n').flatMap((line): [string, string][] => {
    section = /^\[([\w-]+)\]$/.exec(line)?.[1] ?? section;
    const [key = '', ...value] = line.split('=');
    return section === 'Service' && value.length > 0 ? [[key.trim(), value.join('=').trim()]] : [];
  });
}

/** A value may go on over several lines, in quotes or after a backslash. */
function readEnvironmentFile(file: InventoryFile | undefined): [string, string][] {
  const assignment =
    /^[ \t]*(\w+)[ \t]*=[ \t]*(?:'([^']*)'|"((?:\\.|[^"\\])*)")?((?:\\.|[^\n\\])*)/gms;
  const unescape = (text: string, escaped: RegExp): string =>
    text.replace(escaped, (pair) => (pair === '\\\n' ? '' : pair.slice(1)));
  return Array.from(readText(file).matchAll(assignment), ([, name, single, double, bare]) => [
    name!,
    (single ?? unescape(double ?? '', /\\["\\$`\n]/g)) + unescape(bare!.trim(), /\\./gs),
  ]);
}

const ESCAPES: Record<string, string> = {
  n: '\n',
  t: '\t',
  s: ' ',
  '\\': '\\',
  '"': '"',
  "'": "'",
};

/** Splits at blanks outside quotes, and drops the quotes. */
function splitWords(text: string): string[] {
  const words: string[] = [];
  let word: string | undefined;
  let quote: string | undefined;
  for (const [part] of text.matchAll(/\\.?|["']|\s+|[^\\"'\s]+/gs)) {
    if (!quote && part.trim() === '') {
      if (word !== undefined) words.push(word);
      word = undefined;
    } else if (quote ? part === quote : part === '"' || part === "'") {
      quote = quote ? undefined : part;
      word ??= '';
    } else word = (word ?? '') + (part.startsWith('\\') ? (ESCAPES[part.slice(1)] ?? part) : part);
  }
  return word === undefined ? words : [...words, word];
}

/** `$NAME` stands for any number of words, `${NAME}` for a part of one, and `$$` for `$`. */
function expandVariables(words: string[], environment: Environment): string[] {
  return words.flatMap((word) =>
    /^\$\w+$/.test(word)
      ? splitWords(environment.expand(word.slice(1)) ?? '')
      : word.replace(/\$\$|\$\{(\w+)\}/g, (_, name: string | undefined) =>
          name === undefined ? '$' : (environment.expand(name) ?? ''),
        ),
  );
}
