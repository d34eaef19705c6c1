import { PkiError } from '../support/errors.ts';
import { didYouMean } from '../support/did-you-mean.ts';

export interface GoArguments {
  /**
   * A switch that is on has the value `true`. Switches that are off and empty values are left out.
   */
  flags: Map<string, string>;
  operands: string[];
  /** Flags that were given twice, with different values. The last one counts. */
  repeated: string[];
}

export interface GoFlags {
  switches: readonly string[];
  values: readonly string[];
}

const ON = /^(1|t|T|true|TRUE|True)$/;
const OFF = /^(0|f|F|false|FALSE|False)$/;

/** Reads flags as Go's `flag` does, and also after an operand, where Go would not see them. */
export function parseGoArguments(argv: readonly string[], known: GoFlags): GoArguments {
  const parsed: GoArguments = { flags: new Map(), operands: [], repeated: [] };
  const words = [...argv];
  for (let word; (word = words.shift()) !== undefined;) {
    const [, name, attached] = /^--?([^=]+)(?:=(.*))?$/s.exec(word) ?? [];
    if (word === '--') parsed.operands.push(...words.splice(0));
    else if (name === undefined) parsed.operands.push(word);
    else {
      const value = known.values.includes(name)
        ? (attached ?? words.shift())
        : switchValue(name, attached, known);
      if (value === undefined) throw new PkiError('USAGE', `-${name} needs a value`);
      if ((parsed.flags.get(name) ?? value) !== value) parsed.repeated.push(name);
      if (value === '') parsed.flags.delete(name);
      else parsed.flags.set(name, value);
    }
  }
  return parsed;
}

function switchValue(name: string, text: string = 'true', known: GoFlags): string {
  if (!known.switches.includes(name)) {
    const names = [...known.switches, ...known.values].map((flag) => `-${flag}`);
    throw new PkiError('USAGE', `unknown flag -${name}`, { hint: didYouMean(`-${name}`, names) });
  }
  if (ON.test(text)) return 'true';
  if (OFF.test(text)) return '';
  throw new PkiError('USAGE', `-${name} takes true or false, not "${text}"`);
}
