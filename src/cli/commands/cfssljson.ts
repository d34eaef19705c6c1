import { parseGoArguments } from '../../cfssl/arguments.ts';
import { requireOperands, inputDisplayName } from '../../cfssl/call.ts';
import { version } from '../../cfssl/commands.ts';
import { cfssljson } from '../../operations/cfssljson.ts';
import { readText, STANDARD_INPUT } from '../../support/files.ts';
import { defineCommand } from '../command.ts';
import { dryRun } from '../options/flags.ts';

export default defineCommand({
  hasRawArguments: true,
  operands: '[BASE]',
  details:
    'Writes BASE.pem, BASE-key.pem and BASE.csr (default: cert), replacing files that exist. ' +
    'Flags take one dash or two. A symlink to pki that is named cfssljson runs this command.',
  flags: {
    bare: { describe: "The input is a command's output, not a server's response" },
    f: { value: 'FILE', describe: 'Read this instead of standard input' },
    stdout: { describe: 'Print the contents; write nothing' },
    version: { describe: 'Print the version' },
    'dry-run': dryRun,
  },
  examples: [['pki cfssl gencert -initca ca-csr.json | pki cfssljson -bare ca', 'Make a CA']],
  async run(_flags, args, terminal) {
    const known = { switches: ['bare', 'stdout', 'version', 'dry-run'], values: ['f'] };
    const { flags, operands } = parseGoArguments(args, known);
    if (flags.has('version')) return terminal.data(version());
    const [base] = requireOperands({ operands }, '[BASE]');
    const file = flags.get('f') ?? STANDARD_INPUT;
    const { files, output, warnings } = await cfssljson({
      input: readText(file),
      inputName: inputDisplayName(file),
      base,
      bare: flags.has('bare'),
      stdout: flags.has('stdout'),
      dryRun: flags.has('dry-run'),
    });
    for (const warning of warnings) terminal.warn(warning);
    if (flags.has('dry-run')) for (const path of files) terminal.line(`Would write ${path}`);
    terminal.data(output);
  },
});
