import { type ComponentName, COMPONENTS } from '../../kubernetes/components.ts';
import { flags as componentFlags } from '../../operations/flags.ts';
import { defineCommand } from '../command.ts';
import { dir, installDir, json } from '../options/flags.ts';
import { warnIfUnfinished } from '../unfinished.ts';

export default defineCommand({
  operands: 'COMPONENT',
  details: `COMPONENT is one of ${COMPONENTS.join(', ')}. Prints one --flag=value a line.`,
  flags: {
    node: { value: 'NAME', describe: 'The node, if several run the component' },
    'install-dir': installDir,
    dir,
    json,
  },
  examples: [['pki flags kube-apiserver --node cp-1', "The API server's flags on cp-1"]],
  async run(flags, [component], terminal) {
    warnIfUnfinished(flags.dir, terminal);
    const options = { dir: flags.dir, node: flags.node, installDir: flags['install-dir'] };
    const lines = componentFlags({ ...options, component: component as ComponentName });
    if (flags.json) terminal.json({ flags: lines });
    else for (const line of lines) terminal.line(line);
  },
});
