import { execSync } from 'node:child_process';
import { rmSync, writeFileSync } from 'node:fs';
import { bundleProgram } from './bundle.js';

rmSync('dist', { recursive: true, force: true });
execSync('tsc', { stdio: 'inherit' });
rmSync('dist/cli', { recursive: true });
const { clusterJsonSchema } = await import('../dist/cluster/json-schema.js');
writeFileSync('dist/cluster.schema.json', `${JSON.stringify(clusterJsonSchema(), null, 2)}\n`);
// It needs a development dependency.
for (const ending of ['js', 'd.ts']) rmSync(`dist/cluster/json-schema.${ending}`);
await bundleProgram();
