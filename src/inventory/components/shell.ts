import { UNKNOWN } from '../../kubernetes/parse-flags.ts';
import { type Environment, parseAssignment } from './environment.ts';

// Reads as much of a shell script as start-up lines use. Nothing is run, so what a command would
// print is unknown.

const SUBSTITUTION = /\$\((?:[^()]|\([^()]*\))*\)|`[^`]*`/.source;
const EXPANSION = `${SUBSTITUTION}|${/\$\{[^{}]*\}|\$(?:[A-Za-z_]\w*|[\d@*#?$!])/.source}`;
/** The closing quote is optional, or a text without one would take exponential time. */
const WORD_PART = new RegExp(
  String.raw`'[^']*'|"(?:\\.|${SUBSTITUTION}|[^"\\])*"?|\\.|${EXPANSION}|[^\s;&|<>()'"\\$\x60]+|\$`,
  'gs',
);
const BLANK_OR_COMMENT = /[ \t\r]+|\\\n|#[^\n]*/.source;
const REDIRECTION = /(?:\d*|&)[<>]{1,2}&?[ \t]*/.source;
const TOKEN = new RegExp(
  `${BLANK_OR_COMMENT}|(${REDIRECTION})|(&&|\\|\\||[;&|()\\n])|((?:${WORD_PART.source})+)`,
  'gs',
);
const IN_DOUBLE_QUOTES = new RegExp(String.raw`\\[$\x60"\\\n]|${EXPANSION}`, 'g');
const BLOCK_START = /^(if|case|for|while|until)$/;
const BLOCK_END = /^(fi|esac|done)$/;
const KEYWORD = /^(if|then|elif|else|do|while|until|[!{])$/;

export interface ShellCommand {
  /** As written, with quotes and variables. */
  words: string[];
  /** Whether it runs depends on a test that only the node can make. */
  isConditional: boolean;
}

/** The simple commands of a script in their order, without redirections. */
export function splitCommands(script: string): ShellCommand[] {
  const commands: ShellCommand[] = [];
  let words: string[] = [];
  let [depth, followsTest, isRedirected] = [0, false, false];
  for (const [, redirection, separator, word] of `${script}\n\n`.matchAll(TOKEN)) {
    if (redirection) isRedirected = true;
    else if (word && isRedirected) isRedirected = false;
    else if (word) {
      if (words.length === 0) depth += Number(BLOCK_START.test(word)) - +BLOCK_END.test(word);
      if (words.length > 0 || !KEYWORD.test(word)) words.push(word);
    } else if (separator && words.length > 0) {
      commands.push({ words, isConditional: depth > 0 || followsTest });
      followsTest = separator === '||' || (separator === '&&' && /^(\[\[?|test)$/.test(words[0]!));
      words = [];
    }
  }
  return commands;
}

/** The words that one written word becomes. `parameters` are `$0`, `$1` and so on. */
export function expandWord(word: string, environment: Environment, parameters: string[]): string[] {
  if (/^"\$(@|\{@\})"$/.test(word)) return parameters.slice(1);
  const expand = (text: string): string => expandVariable(text, environment, parameters);
  const isSplit = !parseAssignment(word);
  const words: string[] = [];
  let current: string | undefined;
  for (const part of word.match(WORD_PART) ?? []) {
    if (!/^(\$.|`)/s.test(part)) {
      current = (current ?? '') + unquote(part, expand);
      continue;
    }
    const value = expand(part);
    for (const [index, field] of (isSplit ? value.split(/\s+/) : [value]).entries()) {
      if (index > 0 && current !== undefined) words.push(current);
      if (index > 0) current = undefined;
      if (field) current = (current ?? '') + field;
    }
  }
  return current === undefined ? words : [...words, current];
}

function unquote(part: string, expand: (text: string) => string): string {
  const unescape = (pair: string): string => (pair === '\\\n' ? '' : pair.slice(1));
  if (part.startsWith('\\')) return unescape(part);
  if (part.startsWith("'")) return part.slice(1, -1);
  if (!part.startsWith('"')) return part;
  return part
    .slice(1, -1)
    .replace(IN_DOUBLE_QUOTES, (text) => (text.startsWith('\\') ? unescape(text) : expand(text)));
}

function expandVariable(text: string, environment: Environment, parameters: string[]): string {
  const [, name, operator, fallback = ''] = /^\$\{?(\w+|[@*])(?:(:?-)(.*))?\}?$/s.exec(
    text.replace(/\}$/, ''),
  ) ?? [text];
  if (!name) return UNKNOWN;
  if (name === '@' || name === '*') return parameters.slice(1).join(' ');
  const value = /^\d/.test(name) ? parameters[Number(name)] : environment.expand(name);
  const isUnset = value === undefined || (operator === ':-' && value === '');
  if (!isUnset) return value;
  return /[$`]/.test(fallback) ? UNKNOWN : fallback.replace(/["']/g, '');
}
