import { UNKNOWN } from '../../kubernetes/parse-flags.ts';
import type { InventoryFile } from '../model.ts';

/** Linux does not start a program with a longer command line. */
const MAX_COMMAND_LENGTH = 2 * 1024 * 1024;
/** The machine sets these, and no file that we read. */
const SET_BY_MACHINE = /^(HOSTNAME|HOME|USER|LOGNAME|PATH|PWD|\w+_DIRECTORY)$/;

export interface Variable {
  value: string;
  /** The file that sets it. */
  file: InventoryFile;
  /** False for a shell's own variable, which the programs that it starts do not get. */
  isExported: boolean;
}

/** The variables that a unit, a pod or a script sets on the way to a component. */
export class Environment {
  readonly variables: Map<string, Variable> = new Map();
  /** The variables that went into the command line. */
  readonly expanded: Set<Variable> = new Set();
  /** What may set more variables and could not be read, such as an environment file. */
  unread: string | undefined;
  /** The environment files that a unit requires, and that do not exist. */
  readonly absentFiles: string[] = [];
  #remainingLength = MAX_COMMAND_LENGTH;

  set(name: string, value: string, file: InventoryFile, isExported: boolean = true): void {
    isExported ||= this.variables.get(name)?.isExported ?? false;
    this.variables.set(name, { value, file, isExported });
  }

  /** A variable's value: `undefined` if it is surely unset. */
  expand(name: string): string | undefined {
    const variable = this.variables.get(name);
    if (!variable) return this.unread || SET_BY_MACHINE.test(name) ? UNKNOWN : undefined;
    this.expanded.add(variable);
    return (this.#remainingLength -= variable.value.length) < 0 ? UNKNOWN : variable.value;
  }
}

/** `NAME=value` as its two parts. Any other word gives `undefined`. */
export function parseAssignment(word: string): [name: string, value: string] | undefined {
  const match = /^([A-Za-z_]\w*)=(.*)$/s.exec(word);
  return match ? [match[1]!, match[2]!] : undefined;
}
