import { PkiError } from '../support/errors.ts';

/** A file that `pki export systemd` prints or writes. It never holds a secret. */
export interface SystemdFile {
  name: string;
  content: string;
}

/** A word of a command: text, or a variable that systemd splits into further words. */
export type CommandWord = string | { variable: string };
type Sections = Record<string, Record<string, string | number | boolean | CommandWord[]>>;

/** Renders a filled template of `templates/systemd`, in which a list is a command line. */
export function unitFile(name: string, sections: unknown): SystemdFile {
  const blocks = Object.entries(sections as Sections).map(([section, settings]) => {
    const lines = Object.entries(settings).map(
      ([key, value]) => `${key}=${Array.isArray(value) ? commandLine(value) : value}\n`,
    );
    return `[${section}]\n${lines.join('')}`;
  });
  return { name, content: blocks.join('\n') };
}

function commandLine([program, ...words]: CommandWord[]): string {
  if (typeof program !== 'string' || !/^\/[^\p{Cc}"'\\]+$/u.test(program)) {
    throw new PkiError('USAGE', `systemd cannot run "${program}"`, {
      hint: 'give an absolute path without quotes or backslashes',
    });
  }
  // systemd fills in variables in the arguments, but not in the program's path.
  const rest = words.map((word) =>
    typeof word === 'string' ? quoteForSystemd(word.replaceAll('$', '$$$$')) : `$${word.variable}`,
  );
  return [quoteForSystemd(program), ...rest].join(' \\\n  ');
}

/** See "Quoting" in systemd.syntax(7) and "Specifiers" in systemd.unit(5). */
function quoteForSystemd(word: string): string {
  if (word.includes('\0')) throw new PkiError('USAGE', 'a command cannot hold a NUL character');
  if (/^[\w@+=:,./*[\]-]+$/.test(word)) return word;
  const escaped = word
    .replaceAll('%', '%%')
    .replace(/["\\]/g, '\\$&')
    .replace(/\p{Cc}/gu, (control) => `\\u${control.charCodeAt(0).toString(16).padStart(4, '0')}`);
  return `"${escaped}"`;
}
