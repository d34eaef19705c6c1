#!/usr/bin/env node
import { basename } from 'node:path';
import { errno } from '../support/errors.ts';
import { run } from './run.ts';

// A reader such as `head` may leave early; the command still finishes, with its own exit code.
process.stdout.on('error', (error) => {
  if (errno(error) !== 'EPIPE') throw error;
});

const [, program = '', ...argv] = process.argv;
// A symlink named cfssl or cfssljson runs that command.
const alias = ['cfssl', 'cfssljson'].filter((name) => name === basename(program));
void run([...alias, ...argv], process).then((code) => (process.exitCode = code));
