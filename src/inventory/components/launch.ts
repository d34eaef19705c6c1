import { posix } from 'node:path';
import { type ComponentName, COMPONENTS } from '../../kubernetes/components.ts';
import { UNKNOWN } from '../../kubernetes/parse-flags.ts';
import { decodeText } from '../../support/files.ts';
import type { InventoryFile } from '../model.ts';
import { type Environment, parseAssignment } from './environment.ts';
import { expandWord, splitCommands } from './shell.ts';

const SHELL = /^(a|ba|da|k|z)?sh$/;
const SHELL_SCRIPT = /^#![^\n]*\b(a|ba|da|k|z)?sh\b/;
/** These run the program that their operands name. */
const WRAPPER =
  /^(env|nice|ionice|chrt|taskset|numactl|nohup|setsid|tini|dumb-init|go-runner|kube-log-runner|hyperkube)$/;
/** Such as `/var/lib/etcd`, which has a component's name and is a folder. */
const DATA_FOLDER = /^\/(etc|run|var\/\w+)\/[^/]+$/;
/** Scripts that start each other, or themselves, are followed only so far. */
const MAX_SCRIPTS = 16;
/** Far more than a start-up script holds. */
export const MAX_SCRIPT_BYTES: number = 64 * 1024;

/** How a unit or a container starts a program. */
export interface Launch {
  words: string[];
  /** The file in which the words are written. */
  file: InventoryFile;
  environment: Environment;
  workingDirectory?: string;
}

/** A launch whose `words` are the component's own arguments. */
export interface ComponentLaunch extends Launch {
  name: ComponentName;
}

/** Opens a script by the path that the node knows it by. */
export type OpenScript = (written: string) => Promise<InventoryFile | undefined>;

/** Follows shells, scripts, `env` and other wrappers to the component that they start. */
export function findLaunchedComponent(
  launch: Launch,
  openScript: OpenScript,
): Promise<ComponentLaunch | undefined> {
  return new LaunchFollower(launch, openScript).followCommand(launch.words, launch.file);
}

const componentNamed = (word: string): ComponentName | undefined =>
  COMPONENTS.find((name) => name === posix.basename(word) && !/^-|=/.test(word));

class LaunchFollower {
  readonly #environment: Environment;
  readonly #openScript: OpenScript;
  #workingDirectory: string | undefined;
  #scripts = 0;

  constructor({ environment, workingDirectory }: Launch, openScript: OpenScript) {
    this.#environment = environment;
    this.#workingDirectory = workingDirectory;
    this.#openScript = openScript;
  }

  async followCommand(words: string[], file: InventoryFile): Promise<ComponentLaunch | undefined> {
    const first = words.findIndex((word) => word !== 'exec' && !parseAssignment(word));
    if (first < 0) return undefined;
    const start = findProgram(words, first);
    const [program = '', ...rest] = words.slice(start < 0 ? first : start);
    const name = componentNamed(program);
    const isShell = SHELL.test(posix.basename(program));
    const script = name || isShell ? undefined : await this.#openShellScript(program);
    if (start < 0 && !script) return undefined;

    const environment = this.#environment;
    const wrapper = words.slice(0, start < 0 ? first : start);
    for (const [index, word] of wrapper.entries()) {
      const assignment = parseAssignment(word);
      if (assignment) environment.set(...assignment, file);
      else if (posix.basename(wrapper[index - 1] ?? '') !== 'env') continue;
      else if (word === '-i') environment.variables.clear();
      else if (word === '-u') environment.variables.delete(wrapper[index + 1] ?? '');
    }
    if (name)
      return { name, words: rest, file, environment, workingDirectory: this.#workingDirectory };
    if (script) return this.#followFile(script, [program, ...rest]);

    const isOption = (word: string): boolean => /^[-+]|^(pipefail|errexit|nounset)$/.test(word);
    const operand = rest.findIndex((word) => !isOption(word));
    if (operand < 0) return undefined;
    if (rest.slice(0, operand).some((option) => /^-\w*c/.test(option)))
      return this.#followScript(rest[operand]!, file, rest.slice(operand + 1));
    const named = await this.#open(rest[operand]!);
    return named && this.#followFile(named, rest.slice(operand));
  }

  #followFile(file: InventoryFile, parameters: string[]): Promise<ComponentLaunch | undefined> {
    return this.#followScript(decodeText(file.bytes), file, parameters);
  }

  async #followScript(
    script: string,
    file: InventoryFile,
    parameters: string[],
    exportsAll: boolean = false,
  ): Promise<ComponentLaunch | undefined> {
    if (++this.#scripts > MAX_SCRIPTS || script.length > MAX_SCRIPT_BYTES) return undefined;
    const environment = this.#environment;
    for (const { words: written, isConditional } of splitCommands(script)) {
      const words = written.flatMap((word) => expandWord(word, environment, parameters));
      const [command, operand = ''] = words;
      if (command === 'export' || words.every(parseAssignment)) {
        for (const word of command === 'export' ? words.slice(1) : words) {
          const [name, value] = parseAssignment(word) ?? [word, environment.expand(word) ?? ''];
          const isExported = exportsAll || command === 'export';
          environment.set(name, isConditional ? UNKNOWN : value, file, isExported);
        }
      } else if (command === '.' || command === 'source') {
        const sourced = await this.#open(operand);
        if (sourced)
          await this.#followScript(decodeText(sourced.bytes), sourced, parameters, exportsAll);
        else environment.unread = 'a file that its script reads';
      } else if (command === 'set' && /^[-+]\w*a/.test(operand)) exportsAll = operand[0] === '-';
      else if (command === 'unset') for (const name of words) environment.variables.delete(name);
      else if (command === 'cd') this.#workingDirectory = this.#absolute(operand);
      else {
        const found = await this.followCommand(words, file);
        // Another branch may start it with other flags.
        if (found) return isConditional ? { ...found, words: [...found.words, UNKNOWN] } : found;
      }
    }
    return undefined;
  }

  #absolute(path: string): string {
    return posix.resolve(this.#workingDirectory ?? '/', path);
  }

  async #open(path: string): Promise<InventoryFile | undefined> {
    return path.includes(UNKNOWN) ? undefined : this.#openScript(this.#absolute(path));
  }

  async #openShellScript(program: string): Promise<InventoryFile | undefined> {
    const file = program.includes('/') ? await this.#open(program) : undefined;
    return file && SHELL_SCRIPT.test(file.bytes.toString('latin1', 0, 128)) ? file : undefined;
  }
}

/** The index of the shell or the component that the command at `first` runs, or -1. */
function findProgram(words: string[], first: number): number {
  const isWrapper = WRAPPER.test(posix.basename(words[first]!));
  return words.findIndex((word, index) => {
    if (!componentNamed(word) && !SHELL.test(posix.basename(word))) return false;
    if (index <= first || isWrapper) return index >= first;
    // After any other command, as in `docker run --name etcd --rm IMAGE etcd --name=a`, a program
    // is told by the flags that follow it.
    const isOptionValue = /^(--[\w-]+|-[ug])$/.test(words[index - 1]!);
    return !isOptionValue && !DATA_FOLDER.test(word) && !!words[index + 1]?.startsWith('-');
  });
}
