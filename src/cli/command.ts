import type { Terminal } from './terminal.ts';

export interface Flag {
  /** The value's name in help, such as `FILE`. A flag without one is a switch. */
  value?: string;
  describe: string;
  alias?: string;
  repeatable?: boolean;
  required?: boolean;
  choices?: readonly string[];
}

export type Flags = Record<string, Flag>;

type FlagText<F extends Flag> = F extends { choices: readonly (infer C)[] } ? C : string;
type FlagValue<F extends Flag> = F extends { value: string }
  ? F extends { repeatable: true }
    ? FlagText<F>[]
    : F extends { required: true }
      ? FlagText<F>
      : FlagText<F> | undefined
  : boolean;

export type FlagValues<F extends Flags> = { [Name in keyof F]: FlagValue<F[Name]> };

/** 0: fine. 1: the check's answer is no. 2: could not run. */
export type ExitCode = 0 | 1 | 2;

export interface Command<F extends Flags = Flags> {
  /**
   * The operands as help shows them, such as `VERB [PATH...]`. The parser counts them from this.
   */
  operands?: string;
  /**
   * The command gets all its arguments as operands, because it follows another program's syntax.
   */
  hasRawArguments?: boolean;
  /** What help says beyond the catalog's summary. */
  details?: string;
  flags: F;
  examples: [command: string, purpose: string][];
  run(
    flags: FlagValues<F>,
    operands: string[],
    terminal: Terminal,
    catalog: Catalog,
  ): Promise<ExitCode | void>;
}

/** Gives a command access to the others. Importing the catalog would make an import cycle. */
export interface Catalog {
  commandsIn(group: string): string[];
  loadCommand(name: string): Promise<Command>;
}

export function defineCommand<const F extends Flags>(command: Command<F>): Command<F> {
  return command;
}
