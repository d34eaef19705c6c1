import { basename, join } from 'node:path';
import { listFolder } from '../../store/layout.ts';
import { unique } from '../../support/collections.ts';
import { PkiError } from '../../support/errors.ts';
import { decodeText } from '../../support/files.ts';
import type { InventoryFile } from '../model.ts';

/** In order of precedence, the highest first. */
export const UNIT_FOLDERS = [
  '/etc/systemd/system',
  '/run/systemd/system',
  '/usr/lib/systemd/system',
  '/lib/systemd/system',
];
const MAX_UNIT_BYTES = 1024 * 1024;
/** Linux does not start a program with a longer command line. */
const MAX_COMMAND_LENGTH = 2 * 1024 * 1024;

export interface Service {
  /** The command line, with its variables filled in. */
  words: string[];
  environment: Map<string, string>;
  workingDirectory: string | undefined;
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
): Promise<Service> {
  const dropIns = folders.flatMap((folder) => confFilesIn(join(folder, `${unit}.d`)));
  const layers = [
    folders.map((folder) => join(folder, unit)),
    ...unique(dropIns.map((path) => basename(path)))
      .sort()
      .map((name) => dropIns.filter((path) => basename(path) === name)),
  ];
  const settings = new Map<string, string[]>();
  for (const candidates of layers) {
    let file: InventoryFile | undefined;
    for (const path of candidates) file ??= await files.open(path);
    for (const [key, value] of readAssignments(file, 'Service')) {
      // An empty value clears the list.
      if (value === '' || !settings.has(key)) settings.set(key, []);
      if (value !== '') settings.get(key)!.push(value);
    }
  }

  const environment = new Map<string, string>();
  for (const word of (settings.get('Environment') ?? []).flatMap(splitWords))
    environment.set(...splitAssignment(word));
  for (const written of settings.get('EnvironmentFile') ?? []) {
    const path = files.locate(written.replace(/^-/, ''));
    const file = path === undefined ? undefined : await files.open(path);
    for (const [key, value] of readAssignments(file))
      environment.set(key, value.replace(/^(["'])(.*)\1$/s, '$2').replaceAll('\\"', '"'));
  }
  const command =
    settings
      .get('ExecStart')
      ?.at(-1)
      ?.replace(/^[-@:+!]+/, '') ?? '';
  const workingDirectory = settings.get('WorkingDirectory')?.at(-1)?.replace(/^-/, '');
  return {
    words: expandVariables(splitWords(command), environment),
    environment,
    workingDirectory,
  };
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

function readAssignments(
  file: InventoryFile | undefined,
  wantedSection?: string,
): [string, string][] {
  if (!file) return [];
  if (file.bytes.length > MAX_UNIT_BYTES) {
    file.errors = [new PkiError('INPUT_TOO_LARGE', `${file.path}: over the limit of 1 MiB`)];
    return [];
  }
  const lines = decodeText(file.bytes)
    .split('\n')
    .map((line) => line.trim());
  const joined = lines
    .filter((line) => !/^[#;]/.test(line))
    .join('\n')
    .replaceAll('\\\n', ' ');
  let section: string | undefined;
  return joined.split('\n').flatMap((line): [string, string][] => {
    section = /^\[(\w+)\]$/.exec(line)?.[1] ?? section;
    return section === wantedSection && line.includes('=') ? [splitAssignment(line)] : [];
  });
}

function splitAssignment(text: string): [string, string] {
  const [key = '', ...value] = text.split('=');
  return [key.trim(), value.join('=').trim()];
}

/** Splits at blanks outside quotes, and drops the quotes. */
export function splitWords(text: string): string[] {
  const words = text.match(/(?:"[^"]*"|'[^']*'|[^\s"']+){1,100}/g) ?? [];
  return words.map((word) => word.replace(/"([^"]*)"|'([^']*)'/g, '$1$2'));
}

/** `$NAME` stands for any number of words, `${NAME}` for a part of one. */
function expandVariables(words: string[], environment: Map<string, string>): string[] {
  let remainingLength = MAX_COMMAND_LENGTH;
  const variableValue = (name: string): string => {
    const value = environment.get(name) ?? '';
    return (remainingLength -= value.length) < 0 ? '' : value;
  };
  return words.flatMap((word) =>
    /^\$\w+$/.test(word)
      ? splitWords(variableValue(word.slice(1)))
      : word.replace(/\$\{(\w+)\}/g, (_, name: string) => variableValue(name)),
  );
}
