import { existsSync } from 'node:fs';

// A key or token that lands in the wrong field would be quoted as a name or a path. No message can
// know that, so every error and every report passes through here, and secrets are told by shape.

const HIDDEN = '[hidden]';

/** Shapes that no name has. */
const CERTAIN_SECRETS = [
  /-----BEGIN [\w ]{0,30}PRIVATE KEY-----(?:[\w+/=\s\\:,]|-(?!-))*(?:-----END [\w ]+-----)?/g,
  // PEM in base64, a key's DER in base64, and a JSON Web Token.
  /LS0tLS1CRUdJTi[\w+/=]*/g,
  /(?:MHcCAQEE|MI[GH].AgE[AB]|MI[IJ]..[AQgw]IBA|MC4CAQAw)[\w+/=]{20,}/g,
  /eyJ[\w-]{8,}\.eyJ[\w.-]*/g,
  // The secret half of a bootstrap token. A digit tells it from a host name.
  /(?<=(?<![a-z\d.])[a-z\d]{6}\.)(?=[a-z]{0,15}\d)[a-z\d]{16}(?![\w-]|\.\w)/g,
  // The password in a URL, also where a path has lost one of the slashes.
  /(?<=:\/\/?[^\s/:@]{0,256}:)(?!\d+\/)[^\s"]{1,256}(?=@)/g,
];

/** Hex, as in token.csv. Serials, fingerprints and some hosts are told by what comes before them. */
const HEX = /(?<![\da-f]|serial |sha-?256[:= ]|:\/\/(?=\w+\.))[\da-f]{32,}/gi;
const BASE64_RUNS = [/[A-Za-z\d+/]{24,}={0,2}/g, /[\w-]{24,}/g];

/** Words, even in CamelCase, seldom go from small letters to capitals, or to and from digits. */
function looksRandom(run: string): boolean {
  if (!/[a-z]/.test(run) || !/[A-Z]/.test(run)) return false;
  const changes = run.match(/[a-z](?=[A-Z])|[A-Za-z](?=\d)|\d(?=[A-Za-z])|\+/g)?.length ?? 0;
  return changes >= run.length * (run.endsWith('=') ? 0.1 : 0.25);
}

/** Whether the match is part of a real path. Hiding that would spoil a suggested command. */
function namesFile(text: string, start: number, end: number): boolean {
  const before = /[^\s"'=(]*$/.exec(text.slice(Math.max(start - 512, 0), start))![0];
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
    // A misplaced value is often joined to a real folder, which is worth showing.
    let kept = '';
    for (const { index } of run.matchAll(/\//g)) {
      if (!namesFile(text, start, start + index) && index > 0) break;
      kept = run.slice(0, index + 1);
    }
    const rest = run.slice(kept.length);
    return rest.length >= 20 && looksRandom(rest) ? kept + HIDDEN : run;
  });
}

/** A message without anything that may be a key, a token or a password. */
export function hideSecrets(message: string): string {
  return hide(BASE64_RUNS.reduce(hideRandomRuns, hideCertainSecrets(message)), HEX);
}

/** The fields of a report that hold prose, a path or a URL. In the others, a name may well be random. */
const MESSAGE_FIELD =
  /message|hint|fix|reason|problem|warning|note|detail|path|file|affects|server|url/i;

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
