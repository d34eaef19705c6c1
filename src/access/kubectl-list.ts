import { PkiError } from '../support/errors.ts';
import { readPlainYaml } from '../support/plain-yaml.ts';
import { parseDocument } from '../support/yaml.ts';

const HEAD = 'apiVersion: v1\nitems:\n';
const TAIL = /\nkind: List\nmetadata:\n {2}resourceVersion: ""\n(?: {2}selfLink: ""\n)?$/;

/**
 * The items of a List as `kubectl get -o yaml` prints it, each with its line; nothing for any other
 * text. Item by item, and with the plain ones read directly, 10,000 bindings take a tenth of the YAML
 * parser's time and a third of its memory.
 */
export function kubectlListItems(saved: string): { value: unknown; line: number }[] | undefined {
  const text = saved.replaceAll('\r\n', '\n');
  const end = text.startsWith(`${HEAD}- `) && !text.includes('\r') && TAIL.exec(text)?.index;
  if (!end) return undefined;
  let next = 3;
  try {
    return text
      .slice(HEAD.length, end)
      .split(/\n(?=-)/)
      .map((item) => {
        const lines = item.split('\n');
        const line = next;
        next += lines.length;
        const values = readPlainYaml(lines) ?? parseDocument(`${item}\n`, '').value;
        if (!Array.isArray(values)) throw new PkiError('INVALID_SYNTAX', 'not an item of a list');
        return { value: values[0] as unknown, line };
      });
  } catch (error) {
    // The parser then reads the whole text, and names the line.
    if (error instanceof PkiError) return undefined;
    throw error;
  }
}
