#!/usr/bin/env node
import { basename } from 'node:path';
import { errno } from '../support/errors.ts';
import { deferSignalsWhileWriting } from './interrupt.ts';
import { run } from './run.ts';

// A reader such as `head` may leave early, and a terminal may hang up. The command still finishes.
for (const output of [process.stdout, process.stderr]) {
  output.on('error', (error) => {
    const hasLeft = errno(error) === 'EPIPE' || (output.isTTY && errno(error) === 'EIO');
    if (!hasLeft) throw error;
  });
}

const [, program = '', ...argv] = process.argv;
// A symlink named cfssl or cfssljson runs that command.
const alias = ['cfssl', 'cfssljson'].filter((name) => name === basename(program));
void deferSignalsWhileWriting(async (signal) => {
  process.exitCode = await run([...alias, ...argv], process, signal);
});
