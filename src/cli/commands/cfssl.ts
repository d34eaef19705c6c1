import { cfssl } from '../../operations/cfssl.ts';
import { defineCommand } from '../command.ts';
import { passphraseReader } from '../options/passphrase.ts';

export default defineCommand({
  hasRawArguments: true,
  operands: 'COMMAND [ARGUMENT...]',
  details:
    'COMMAND is gencert, genkey, gencsr, sign, selfsign, certinfo, gencrl, print-defaults or ' +
    "version, with cfssl's flags and output: see pki cfssl COMMAND -h. A symlink to pki that is " +
    'named cfssl runs this command.',
  flags: {},
  examples: [
    ['pki cfssl gencert -initca ca-csr.json | pki cfssljson -bare ca', 'Make a CA'],
    [
      'pki cfssl gencert -ca=ca.pem -ca-key=ca-key.pem admin-csr.json | pki cfssljson -bare admin',
      'Issue admin.pem and admin-key.pem',
    ],
  ],
  async run(_flags, args, terminal) {
    const passphrase = passphraseReader(undefined, terminal);
    const { output, warnings } = await cfssl({ args, env: terminal.streams.env, passphrase });
    for (const warning of warnings) terminal.warn(warning);
    terminal.data(output);
  },
});
