import { isMap, isSeq } from 'yaml';
import { readText } from '../support/files.ts';
import { packagePath } from '../support/package.ts';
import { parseDocument, renderDocument } from '../support/yaml.ts';

/** The commented cluster.yaml that `init` writes, holding `settings`. */
export function renderStarter(settings: Record<string, unknown>): string {
  const path = packagePath('templates/cluster.yaml');
  // The template's examples of what is not being set become comments.
  const template = readText(path).replace(/^(\w+):/gm, (line, key: string) =>
    settings[key] === undefined ? `# ${line}` : line,
  );
  const { document } = parseDocument(template, path);
  for (const [key, value] of Object.entries(settings)) {
    if (value === undefined) continue;
    const node = document.createNode(value, { aliasDuplicateObjects: false });
    if (isSeq(node)) for (const item of node.items) if (isMap(item)) item.flow = true;
    document.set(key, node);
  }
  return renderDocument(document);
}
