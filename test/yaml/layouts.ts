const REMARKS = [
  (line) => `${line}\n`,
  (line) => `${line}   # beside`,
  (line) => `${line}\n# at the margin`,
  (line) => `${line}\n${/^ */.exec(line)[0]}# under`,
  (line) => `${line}\n\n            # far right\n`,
];

/** Adds comments and blank lines. Each of `choices`, in turn, picks one kind or none for a line. */
export function withRemarks(text, choices) {
  const lines = text.trimEnd().split('\n');
  const remark = (line, index) => REMARKS[choices[index % choices.length]]?.(line) ?? line;
  return `${lines.map(remark).join('\n')}\n`;
}
