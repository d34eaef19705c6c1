import { AsyncLocalStorage } from 'node:async_hooks';
import {
  type CommandName,
  LOCATION_KEYS,
  type ClusterLocation,
  pkiCommand,
} from './command-line.ts';

// A message is written deep in the code, but two things in it depend on the call that is under way:
// how an option is spelled, and where a suggested command must look. Each call keeps them here, so
// these functions must run when the message is made, never when a module loads.

interface Call {
  location: ClusterLocation;
  /** The program's flag for an option. Absent in a call to the library. */
  flagFor?: (option: string) => string;
}

const calls = new AsyncLocalStorage<Call>();

/** Runs `work` as the program, whose messages name flags. */
export function withFlags<T>(flagFor: (option: string) => string, work: () => T): T {
  return calls.run({ location: currentLocation(), flagFor }, work);
}

/** Runs `work` so that the commands which it suggests act on `location`. */
export function withLocation<T>(location: ClusterLocation, work: () => T): T {
  return calls.run({ ...calls.getStore(), location }, work);
}

export function currentLocation(): ClusterLocation {
  return calls.getStore()?.location ?? {};
}

/** An option as the caller writes it: `caExpiry`, or in the program --ca-expiry and its `value`. */
export function option(name: string, value?: string): string {
  const flag = calls.getStore()?.flagFor?.(name);
  if (flag === undefined) return `\`${name}\``;
  return value === undefined ? flag : `${flag} ${value}`;
}

/**
 * Returns `text` in the program and nothing in the library, for advice such as environment
 * variables.
 */
export function programOnly(text: string): string {
  return calls.getStore()?.flagFor ? text : '';
}

/** Whether the present call works on files that lie in no one cluster folder. */
export function isOutsideClusterFolder(): boolean {
  const { dir, paths, rootfs } = currentLocation();
  return dir === undefined && (!!paths?.length || !!rootfs);
}

/** A `pki` command, for a shell, that acts where the present call does. */
export function suggest(name: CommandName, ...words: string[]): string {
  const location = currentLocation();
  const accepted: readonly string[] = LOCATION_KEYS[name];
  if (!isOutsideClusterFolder() || accepted.includes('paths'))
    return pkiCommand(location, name, ...words);
  // The default folder would be another cluster's. A command that takes a rootfs can read a node's
  // folder too; any other needs a cluster folder, which the reader must name.
  const dir = accepted.includes('rootfs') ? location.paths?.[0] : 'DIR';
  return pkiCommand({ ...location, dir }, name, ...words);
}
