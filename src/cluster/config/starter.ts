import { readText } from '../../support/files.ts';
import { packagePath } from '../../support/package.ts';
import { renderCompactYaml, renderYaml } from '../../yaml/write.ts';

/** The commented cluster.yaml that `init` writes, holding `settings`. */
export function renderStarter(settings: Record<string, unknown>): string {
  const remaining = new Map(Object.entries(settings).filter(([, value]) => value !== undefined));
  const renderSetting = (key: string): string => {
    const value = remaining.get(key);
    remaining.delete(key);
    return (Array.isArray(value) ? renderCompactYaml : renderYaml)({ [key]: value });
  };
  // An example in the template becomes a comment unless its key is being set.
  const filled = readText(packagePath('templates/cluster.yaml')).replace(
    /^(\w+):.*\n/gm,
    (line, key: string) => (remaining.has(key) ? renderSetting(key) : `# ${line}`),
  );
  // Settings that the template lacks go after the nodes, above the examples.
  const others = [...remaining.keys()].map(renderSetting).join('');
  return filled.replace(/^nodes:.*\n(?: .*\n)*/m, (nodes) => nodes + others);
}
