import { pkiCommand } from '../support/command-line.ts';
import { PkiError } from '../support/errors.ts';
import { readText } from '../support/files.ts';
import { packagePath } from '../support/package.ts';
import { didYouMean } from '../support/did-you-mean.ts';
import { type CfsslCall, requireOperands } from './call.ts';

export interface CfsslCommand {
  /**
   * The usage lines, without the command's name. The command accepts only the flags named in them.
   */
  forms: string[];
  run(call: CfsslCall): Promise<string> | string;
}

const SIGNING_FLAGS = '[-config FILE] [-profile NAME]';
const NAMING_FLAGS = '[-hostname HOST,...] [-cn NAME]';
const lazyGenerateCommand =
  (name: 'gencert' | 'genkey' | 'gencsr' | 'sign' | 'selfsign') =>
  async (call: CfsslCall): Promise<string> =>
    (await import('./generate.ts'))[name](call);

export const COMMANDS: Record<string, CfsslCommand> = {
  gencert: {
    forms: [
      `-ca CERT -ca-key KEY ${SIGNING_FLAGS} ${NAMING_FLAGS} CSRJSON`,
      '-initca [-ca-key KEY] CSRJSON',
      '-renewca -ca CERT -ca-key KEY',
    ],
    run: lazyGenerateCommand('gencert'),
  },
  genkey: {
    forms: [`${NAMING_FLAGS} CSRJSON`, `-initca ${SIGNING_FLAGS} CSRJSON`],
    run: lazyGenerateCommand('genkey'),
  },
  gencsr: {
    forms: [`-key KEY ${NAMING_FLAGS} CSRJSON`, `-key KEY ${NAMING_FLAGS} -cert CERT`],
    run: lazyGenerateCommand('gencsr'),
  },
  sign: {
    forms: [`-ca CERT -ca-key KEY ${SIGNING_FLAGS} ${NAMING_FLAGS} [-csr] CSR [SUBJECT]`],
    run: lazyGenerateCommand('sign'),
  },
  selfsign: {
    forms: [`${SIGNING_FLAGS} ${NAMING_FLAGS} HOSTNAME CSRJSON`],
    run: lazyGenerateCommand('selfsign'),
  },
  certinfo: {
    forms: ['-cert CERT', '-csr CSR', '-domain HOST[:PORT]'],
    run: async (call) => (await import('./certinfo.ts')).certinfo(call),
  },
  gencrl: {
    forms: ['SERIALS CERT KEY [SECONDS]'],
    run: async (call) => (await import('./gencrl.ts')).gencrl(call),
  },
  'print-defaults': { forms: ['config|csr|list'], run: printDefaults },
  version: { forms: [''], run: version },
};

/** cfssl's commands that are left out, and what to use instead. */
export const UNSUPPORTED_COMMANDS: Record<string, string | undefined> = {
  serve: 'sign locally with: cfssl gencert -ca CERT -ca-key KEY',
  info: undefined,
  scan: `see what a server presents with: ${pkiCommand({}, 'inspect', 'https://HOST')}`,
  bundle: 'join a chain with cat, the leaf first',
  revoke: `use cfssl gencrl, or ${pkiCommand({ dir: 'DIR' }, 'ca revoke', 'CERTIFICATE')}`,
  crl: `use cfssl gencrl, or ${pkiCommand({ dir: 'DIR' }, 'ca revoke', 'CERTIFICATE')}`,
  ocspserve: undefined,
  ocspsign: undefined,
  ocspdump: undefined,
  ocsprefresh: undefined,
};

const TEMPLATES = ['config', 'csr'];

function printDefaults(call: CfsslCall): string {
  const [kind] = requireOperands(call, 'TYPE') as [string];
  if (kind === 'list') {
    return `Default configurations are available for:\n\t${TEMPLATES.join('\n\t')}\n`;
  }
  if (TEMPLATES.includes(kind)) {
    const template: unknown = JSON.parse(readText(packagePath(`templates/cfssl/${kind}.json`)));
    return `${JSON.stringify(template, null, 4)}\n\n`;
  }
  throw new PkiError('USAGE', `unknown type "${kind}"`, {
    hint: didYouMean(kind, [...TEMPLATES, 'list']),
  });
}

/** Scripts check the first line, so it names the cfssl release that we are compatible with. */
export function version(): string {
  const manifest = JSON.parse(readText(packagePath('package.json'))) as Record<string, string>;
  return `Version: 1.6.5\nRuntime: ${manifest.name} ${manifest.version}, node ${process.version}\n`;
}
