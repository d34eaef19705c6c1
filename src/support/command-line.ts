import { shellQuote } from './text.ts';

/** The cluster files that a run works on. A command that it suggests must use the same ones. */
export interface ClusterLocation {
  /** The cluster folder. With `paths` too, it is the one that they lie in. */
  dir?: string;
  paths?: readonly string[];
  rootfs?: string;
  stateDir?: string;
  kubeconfig?: string;
  alsoWrite?: readonly string[];
  /** A token file outside a cluster folder. */
  file?: string;
}

type LocationKeys = readonly (keyof ClusterLocation)[];

const FOLDER: LocationKeys = ['dir'];
const READ_TREE: LocationKeys = ['paths', 'dir', 'rootfs'];
const CHANGE_TREE: LocationKeys = [...READ_TREE, 'stateDir', 'kubeconfig', 'alsoWrite'];
const HISTORY: LocationKeys = ['paths', 'dir', 'stateDir'];
const TOKEN_FILE: LocationKeys = ['file', 'dir', 'stateDir'];
const ACCESS: LocationKeys = ['dir', 'rootfs'];

/** The commands that may be suggested, and the location options that each takes. */
export const LOCATION_KEYS = {
  init: FOLDER,
  apply: FOLDER,
  issue: FOLDER,
  flags: FOLDER,
  inspect: ['rootfs'],
  status: READ_TREE,
  doctor: READ_TREE,
  renew: CHANGE_TREE,
  'rotate ca start': CHANGE_TREE,
  'rotate ca switch': CHANGE_TREE,
  'rotate ca finish': CHANGE_TREE,
  'rotate ca abort': CHANGE_TREE,
  'rotate ca show': CHANGE_TREE,
  'rotate sa start': CHANGE_TREE,
  'rotate sa switch': CHANGE_TREE,
  'rotate sa finish': CHANGE_TREE,
  'rotate sa abort': CHANGE_TREE,
  'rotate sa show': CHANGE_TREE,
  history: HISTORY,
  undo: HISTORY,
  'user add': FOLDER,
  'kubeconfig use': ['kubeconfig', 'stateDir'],
  'token static rotate': TOKEN_FILE,
  'token static import': TOKEN_FILE,
  'token bootstrap create': FOLDER,
  'token sa create': FOLDER,
  whoami: ACCESS,
  'can-i': ACCESS,
  'ca request': FOLDER,
  'ca import': FOLDER,
  'ca encrypt': FOLDER,
  'ca decrypt': FOLDER,
  'ca revoke': FOLDER,
  'export node': FOLDER,
  'export jwks': FOLDER,
} as const satisfies Record<string, LocationKeys>;

export type CommandName = keyof typeof LOCATION_KEYS;

/** The argv of a `pki` command that acts on `location`. `words` are its own operands and flags. */
export function pkiArgv(
  location: ClusterLocation,
  name: CommandName,
  ...words: string[]
): string[] {
  const accepted: LocationKeys = LOCATION_KEYS[name];
  // Any one of a change's paths leads to its history.
  const maxPaths = accepted === HISTORY ? 1 : undefined;
  const paths = accepted.includes('paths') ? (location.paths ?? []).slice(0, maxPaths) : [];
  const flag = (option: Exclude<keyof ClusterLocation, 'paths'>, flagName: string): string[] => {
    const values = accepted.includes(option) ? [location[option] ?? []].flat() : [];
    return values.flatMap((path) => [flagName, pathArgument(path)]);
  };
  const file = flag('file', '--file');
  const flags = [
    // No command takes a folder together with PATHs or a token file.
    ...(paths.length > 0 || file.length > 0 ? file : flag('dir', '--dir')),
    ...flag('rootfs', '--rootfs'),
    ...flag('stateDir', '--state-dir'),
    ...flag('kubeconfig', '--kubeconfig'),
    ...flag('alsoWrite', '--also-write'),
  ];
  const endOfFlags = words.includes('--') ? words.indexOf('--') : words.length;
  return [
    'pki',
    ...name.split(' '),
    ...paths.map(pathArgument),
    ...words.toSpliced(endOfFlags, 0, ...flags),
  ];
}

/** The same command, as a line for a shell. */
export function pkiCommand(
  location: ClusterLocation,
  name: CommandName,
  ...words: string[]
): string {
  return shellLine(pkiArgv(location, name, ...words));
}

/** A line for a shell. Each list is one command, and runs only if the one before succeeded. */
export function shellLine(...commands: (readonly string[])[]): string {
  return commands.map((argv) => argv.map(shellQuote).join(' ')).join(' && ');
}

/** A path as a word that no command takes for a flag. A lone `-` stays standard input. */
export function pathArgument(path: string): string {
  return path.startsWith('-') && path !== '-' ? `./${path}` : path;
}

/** Names as the last words of a command, so that none is taken for a flag. */
export function nameArguments(...names: string[]): string[] {
  return names.some((name) => name.startsWith('-')) ? ['--', ...names] : names;
}
