import { existsSync } from 'node:fs';
import { isRecord } from './collections.ts';

// A key or token that lands in the wrong field would be quoted as a name or a path. No message can
// know that, so every error and every report passes through here, and secrets are told by shape.

export const HIDDEN = '[hidden]';

/** Shapes that no name has. */
const CERTAIN_SECRETS = [
  /-----BEGIN [\w ]{0,30}PRIVATE KEY-----(?:[\w+/=\s\\:,]|-(?!-))*(?:-----END [\w ]+-----)?/g,
  // PEM in base64, a key's DER in base64, and a JSON Web Token.
  /LS0tLS1CRUdJTi[\w+/=]*/g,
  /(?:MHcCAQEE|MI[GH].AgE[AB]|MI[IJ]..[AQgw]IBA|MC4CAQAw)[\w+/=]{20,}/g,
  /eyJ[\w-]{8,}\.eyJ[\w.-]*/g,
  // The secret half of a bootstrap token. A digit tells it from a host name.
  /(?<=(?<![\w.-])[a-z\d]{6}\.)(?=[a-z]{0,15}\d)[a-z\d]{16}(?![\w-]|\.\w)/g,
  // The password in a URL, also where a path has lost one of the slashes.
  /(?<=:\/\/?[^\s/:@]{0,256}:)(?!\d+\/)[^\s"]{1,256}(?=@)/g,
];

/** A long word by itself, such as the hex in token.csv. Part of a name or a folder is not one. */
const LONG_WORD = /(?<![\w-])[A-Za-z\d]{32,}(?![\w/-])/g;
const BASE64_RUNS = [/[A-Za-z\d+/]{24,}={0,2}/g, /[\w-]{24,}/g];

/** What comes before serials, fingerprints and the names in certificates, which all are public. */
const PUBLIC_LABEL =
  /(?:serial "?|(?:sha-?256|fingerprint)[:= ]|certificate "|\b(?:CN|OU?)=|DNS:|system:\w+:)$/i;
/** A file's extension, or the rest of a host's name. */
const NAME_ENDING = /^\.[a-z][a-z\d-]{1,19}(?!\w)/;

/** Words, even in CamelCase, seldom go from small letters to capitals, or to and from digits. */
function changesOften(run: string): boolean {
  const changes = run.match(/[a-z](?=[A-Z])|[A-Za-z](?=\d)|\d(?=[A-Za-z])|\+/g)?.length ?? 0;
  return changes >= run.length * (run.endsWith('=') ? 0.1 : 0.25);
}

const looksLikeBase64 = (run: string): boolean =>
  /[a-z]/.test(run) && /[A-Z]/.test(run) && changesOften(run);

/** Digits alone are a serial, as Go prints it. */
const looksLikeToken = (word: string): boolean =>
  /\D/.test(word) && (/^[\da-f]+$/i.test(word) || changesOften(word));

const textBefore = (text: string, start: number): string =>
  text.slice(Math.max(start - 512, 0), start);

/** Whether the text around a random-looking match shows that it is a name or a number. */
const isPublic = (text: string, start: number, end: number): boolean =>
  PUBLIC_LABEL.test(textBefore(text, start)) || NAME_ENDING.test(text.slice(end, end + 32));

/** Whether the match is part of a real path. Hiding that would spoil a suggested command. */
function namesFile(text: string, start: number, end: number): boolean {
  const before = /[^\s"'=(]*$/.exec(textBefore(text, start))![0];
  const after = /^[^\s"'/:,;)]*/.exec(text.slice(end))![0];
  return existsSync(before + text.slice(start, end) + after);
}

function hide(
  text: string,
  pattern: RegExp,
  replacement: (match: string, start: number) => string = () => HIDDEN,
): string {
  return text.replace(pattern, (match, start: number) => {
    const shown = replacement(match, start);
    return shown === match || namesFile(text, start, start + match.length) ? match : shown;
  });
}

const hideCertainSecrets = (text: string): string =>
  CERTAIN_SECRETS.reduce((rest, pattern) => hide(rest, pattern), text);

function hideRandomRuns(text: string, pattern: RegExp): string {
  return hide(text, pattern, (run, start) => {
    if (isPublic(text, start, start + run.length)) return run;
    // A misplaced value is often joined to a real folder, which is worth showing.
    let kept = '';
    for (const { index } of run.matchAll(/\//g)) {
      if (!namesFile(text, start, start + index) && index > 0) break;
      kept = run.slice(0, index + 1);
    }
    const rest = run.slice(kept.length);
    return rest.length >= 20 && looksLikeBase64(rest) ? kept + HIDDEN : run;
  });
}

function hideLongWords(text: string): string {
  return hide(text, LONG_WORD, (word, start) =>
    looksLikeToken(word) && !isPublic(text, start, start + word.length) ? HIDDEN : word,
  );
}

/** A message without anything that may be a key, a token or a password. */
export function hideSecrets(message: string): string {
  return hideLongWords(BASE64_RUNS.reduce(hideRandomRuns, hideCertainSecrets(message)));
}

/**
 * The fields of a report that hold prose, a path or a URL. In the others a name may well be random,
 * and a `fix` must run as it is printed.
 */
const MESSAGE_FIELD =
  /message|hint|reason|problem|warning|note|detail|path|file|affects|server|url/i;

/** A copy of a report, for commands whose job is not to hand over a secret. */
export function withoutSecrets<T>(report: T): T {
  const clean = (value: unknown, field: string): unknown => {
    if (typeof value === 'string')
      return MESSAGE_FIELD.test(field) ? hideSecrets(value) : hideCertainSecrets(value);
    if (Array.isArray(value)) return value.map((item) => clean(item, field));
    if (!value || Object.getPrototypeOf(value) !== Object.prototype) return value;
    return Object.fromEntries(Object.entries(value).map(([key, item]) => [key, clean(item, key)]));
  };
  return clean(report, '') as T;
}

/** Any result, with no secret in its warnings and notes. The rest may be meant to hand one over. */
export function withSafeWarnings<T>(result: T): T {
  if (!isRecord(result)) return result;
  const lists = Object.entries(result).filter(([key]) => key === 'warnings' || key === 'notes');
  return lists.length === 0 ? result : { ...result, ...withoutSecrets(Object.fromEntries(lists)) };
}
