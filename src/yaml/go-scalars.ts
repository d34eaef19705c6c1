const WORDS = new Map<string, boolean | number | null>(
  (
    [
      [true, 'y Y yes Yes YES on On ON true True TRUE'],
      [false, 'n N no No NO off Off OFF false False FALSE'],
      [null, ' ~ null Null NULL'],
      [NaN, '.nan .NaN .NAN'],
      [Infinity, '.inf .Inf .INF +.inf +.Inf +.INF'],
      [-Infinity, '-.inf -.Inf -.INF'],
    ] as const
  ).flatMap(([value, words]) => words.split(' ').map((word) => [word, value] as const)),
);

const INTEGER = /^([-+]?)(0x[\da-f]+|0b[01]+|0o?[0-7]+)$/i;
const DECIMAL = /^[-+]?(\.\d+|\d+(\.\d*)?)(e[-+]?\d+)?$/i;

/**
 * What Kubernetes makes of a word without quotes. That is YAML 1.1 with the numbers of the Go
 * language, such as `0X1F` and `1_e3`, and without times and dates. No library's schema has it.
 */
export function readGoScalar(word: string): string | number | boolean | null {
  if (WORDS.has(word)) return WORDS.get(word)!;
  if (!/^([-+\d]|\.\d)/.test(word)) return word;
  // After a leading point, an underscore must stand between digits.
  if (word.startsWith('.') && /(?<!\d)_|_(?!\d)/.test(word)) return word;
  // Go also takes a sign after the prefix of a binary number.
  const digits = word.replaceAll('_', '').replace(/^0b([-+])/, '$10b');
  const [, sign, integer] = INTEGER.exec(digits) ?? [];
  if (integer) {
    const size = Number(integer.replace(/^0(?=\d)/, '0o'));
    if (size <= 2 ** 64) return sign === '-' ? 0 - size : size;
  }
  return DECIMAL.test(digits) && Number.isFinite(Number(digits)) ? Number(digits) : word;
}

/** Whether Go takes a part of the word for syntax between `[]` or `{}`, where the standard does not. */
export function breaksBetweenBrackets(word: string): boolean {
  return word.includes('?') || word.startsWith(':');
}
