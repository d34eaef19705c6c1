import { execSync } from 'node:child_process';
import { rmSync } from 'node:fs';
import { bundleProgram } from './bundle.js';

rmSync('dist', { recursive: true, force: true });
execSync('tsc', { stdio: 'inherit' });
rmSync('dist/cli', { recursive: true });
await bundleProgram();
