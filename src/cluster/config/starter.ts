import { readText } from '../../support/files.ts';
import { packagePath } from '../../support/package.ts';
import { renderCompactYaml, renderYaml } from '../../yaml/write.ts';

/** The commented cluster.yaml that `init` writes, holding `settings`. */
export function renderStarter(settings: Record<string, unknown>): string {
  const unplaced = new Map(Object.entries(settings).filter(([, value]) => value !== undefined));
  const place = (key: string): string => {
    const value = unplaced.get(key);
    unplaced.delete(key);
    return (Array.isArray(value) ? renderCompactYaml : renderYaml)({ [key]: value });
  };
  // The template's examples of what is not being set become comments.
  const filled = readText(packagePath('templates/cluster.yaml')).replace(
    /^(\w+):.*\n/gm,
    (line, key: string) => (unplaced.has(key) ? place(key) : `# ${line}`),
  );
  // The others follow the nodes, above the examples.
  const others = [...unplaced.keys()].map(place).join('');
  return filled.replace(/^nodes:.*\n(?: .*\n)*/m, (nodes) => nodes + others);
}
