import { basename, dirname, join, relative } from 'node:path';
import { issuerOf } from '../inventory/chains.ts';
import {
  type CertificateCopy,
  type FoundCertificate,
  type Holder,
  type InventoryFile,
  mainCopy,
  type RunningComponent,
  type Use,
} from '../inventory/model.ts';
import { keyBeside } from '../inventory/pairing.ts';
import { isWithin } from '../inventory/scan/places.ts';
import { KUBERNETES_DIR } from '../kubernetes/paths.ts';
import { nextStageCommand, type RotationKind } from '../lifecycle/rotate/state.ts';
import { unique } from '../support/collections.ts';
import { pathWord, pkiArgv, pkiCommand, shellLine } from '../support/command-line.ts';
import { allowsUsage } from '../x509/certificate.ts';
import type { TlsUsage } from '../x509/chain-defects.ts';
import { groupsOf, userOf } from '../x509/name.ts';
import { parseSan } from '../x509/san.ts';
import type { Command, Fix } from './rule.ts';
import { caKeys, type ClusterFolder, folderOf, type Scene } from './scene.ts';

/** A file's path as an operand, which no command takes for a flag. */
export const operand = ({ path }: { path: string }): string => pathWord(path);

/** Starts the rotation of the CAs or of the service-account key, or goes on with it. */
export function rotate(context: Scene, kind: RotationKind, ...flags: string[]): Command {
  const rotation = context.rotations.find((each) => each.kind === kind);
  return rotation
    ? { run: pkiCommand(context, nextStageCommand(rotation)) }
    : {
        run: pkiCommand(context, `rotate ${kind} start`, ...flags),
        next: 'follow the roll-out that it prints',
      };
}

export const apply = (folder: ClusterFolder): Command => ({
  run: pkiCommand({ dir: folder.path }, 'apply'),
});

/** `pki apply`, if the file is a cluster folder's and that would rewrite it. */
export function applyFor(context: Scene, file: InventoryFile): Command | undefined {
  const folder = folderOf(context, file);
  return folder?.changes.has(file.names[0]!) ? apply(folder) : undefined;
}

/** The command `run`, followed by advice to restart the components that read the file. */
export function changing(file: InventoryFile, run: string): Command {
  const uses = [file, ...file.holders].flatMap((source) => source.uses);
  const readers = unique(uses.flatMap(({ component }) => component?.name ?? []));
  return { run, next: readers.length > 0 ? `restart ${readers.join(', ')}` : undefined };
}

/**
 * Gives advice and no command, since a tool that leaves a temporary file in manifests/ starts a
 * second pod.
 */
export function editFlags({ name, source, runBy }: RunningComponent, edit: string): string {
  const restart = runBy === 'static-pod' ? '' : `, then restart ${name}`;
  return `in ${source!.path}, ${edit}${restart}`;
}

/** Makes the flag of `use` name another file. */
export function repoint({ component, flag, written }: Use, file: InventoryFile): string {
  const [path, { dir }] = [file.names[0]!, component!.node];
  const isMoved = isWithin(path, dir) && isWithin(written!, KUBERNETES_DIR);
  const onNode = isMoved ? join(KUBERNETES_DIR, relative(dir, path)) : path;
  return editFlags(component!, `set --${flag}=${onNode}`);
}

/**
 * The file in which this certificate comes first and is not embedded, if its main copy is in one.
 */
export function fileOf(found: FoundCertificate): InventoryFile | undefined {
  const copy = mainCopy(found);
  return !copy.holder.embedded && copy === copy.holder.certificates[0] ? copy.file : undefined;
}

export const kubectlConfig = (file: InventoryFile, ...words: string[]): string[] => [
  'kubectl',
  'config',
  ...words,
  `--kubeconfig=${file.path}`,
];

export function trustInKubeconfig(file: InventoryFile, name: string, ca: InventoryFile): Command {
  const flags = [`--certificate-authority=${ca.path}`, '--embed-certs'];
  return changing(file, shellLine(kubectlConfig(file, 'set-cluster', name, ...flags)));
}

/** What to change when a certificate is reissued. Everything else that Kubernetes reads is kept. */
export interface Amendment {
  user?: string;
  groups?: string[];
  addSans?: string[];
  addUsages?: TlsUsage[];
  issuer?: FoundCertificate;
}

/** The fix that reissues a leaf and writes it over the old one. */
export function reissue(context: Scene, copy: CertificateCopy, changes: Amendment = {}): Fix {
  const { inventory } = context;
  const { certificate, holder, file } = copy;
  const folder = folderOf(context, file);
  const applied = applyFor(context, file);
  if (applied) return applied;
  if (folder && file.node)
    return `correct cluster.yaml or profiles/, then run: ${apply(folder).run}`;

  const issuer = changes.issuer ?? issuerOf(inventory, certificate);
  const [caFile, caKey] = issuer ? [fileOf(issuer), caKeys(context)(issuer)] : [];
  if (!caFile || !caKey || !('key' in caKey || caKey.state === 'encrypted'))
    return `have its CA issue it anew, or add that CA's key as a PATH to: ${pkiCommand(context, 'doctor')}`;
  const signer = ['--ca-cert', operand(caFile), '--ca-key', operand(caKey.copy.file)];
  // Without an explicit folder, the command would use the profiles of the default cluster.
  const dir = folder?.path ?? dirname(caFile.path);
  const issue = pkiArgv({ dir }, 'issue', ...identityFlags(copy, changes), ...signer);
  const commands = install(context, copy, issue);
  return commands
    ? changing(file, commands)
    : `put what this writes in ${holder.embedded!.name}: ${shellLine([...issue, '--out', 'new'])}`;
}

function identityFlags({ certificate }: CertificateCopy, changes: Amendment): string[] {
  const { subject } = certificate;
  const {
    user = userOf(subject),
    groups = groupsOf(subject),
    addSans = [],
    addUsages = [],
  } = changes;
  const kept = certificate.sans.flatMap(({ type, value }) =>
    type === 'other' ? [] : (soundHost(value) ?? []),
  );
  const sans = unique([...kept, ...addSans]);
  const has = (usage: TlsUsage): boolean =>
    addUsages.includes(usage) || allowsUsage(certificate, usage);
  const serves = has('server auth') && sans.length > 0;
  const flagWords = (flag: string, value: string): string[] =>
    value.startsWith('-') ? [`${flag}=${value}`] : [flag, value];
  return [
    serves ? (has('client auth') ? 'peer' : 'server') : 'user',
    ...flagWords('--cn', user ?? sans[0] ?? 'NAME'),
    ...groups.flatMap((group) => flagWords('--group', group)),
    ...(sans.length > 0 ? flagWords('--san', sans.join(',')) : []),
  ];
}

/** A host name or address in its correct form, without a port. Undefined if it is not valid. */
export function soundHost(written: string): string | undefined {
  try {
    return parseSan(written.replace(/^([^:]+):\d+$/, '$1')).value;
  } catch {
    return undefined;
  }
}

/** The commands that issue a pair and put it in the old one's place. */
function install(context: Scene, copy: CertificateCopy, issue: string[]): string | undefined {
  const { holder, file } = copy;
  const path = operand(file);
  // Hidden, since the folder may be one that a kubelet or a glob reads.
  const out = join(dirname(path), `.${basename(path)}.new`);
  const [newCertificate, newKey] = [`${out}.crt`, `${out}.key`];
  const write = [...issue, '--out', out];
  const cleanUp = ['rm', newCertificate, newKey];
  const keyFile = keyFileOf(context, holder);
  if (holder.embedded || keyFile?.kubeconfig) {
    const entry = holder.uses.find((use) => use.entry)?.entry;
    if (!entry) return undefined;
    const pair = [`--client-certificate=${newCertificate}`, `--client-key=${newKey}`];
    const embed = kubectlConfig(
      entry.file,
      'set-credentials',
      entry.name,
      ...pair,
      '--embed-certs',
    );
    return shellLine(write, embed, cleanUp);
  }
  if (keyFile === file)
    return `${shellLine(write, ['cat', newCertificate, newKey])} > ${shellLine([path], cleanUp)}`;

  const stem = path.replace(/\.\w+$/, '');
  const keyPath = keyFile
    ? operand(keyFile)
    : `${stem}${path.endsWith('.pem') ? '-key.pem' : '.key'}`;
  if (keyFile?.uses.some(({ purpose }) => purpose.startsWith('token-'))) {
    // A new key would void every service-account token.
    const request = shellLine(['openssl', 'req', '-new', '-key', keyPath, '-subj', '/CN=request']);
    return `${request} | ${shellLine([...write, '--csr', '-'], ['mv', newCertificate, path])}`;
  }
  if (path === `${stem}.crt` && keyPath === `${stem}.key`)
    return shellLine([...issue, '--out', stem, '--overwrite']);
  return shellLine(write, ['mv', newKey, keyPath], ['mv', newCertificate, path]);
}

/** The file in which a program looks for the key of a container's certificate. */
export function keyFileOf({ inventory }: Scene, holder: Holder): InventoryFile | undefined {
  const key = keyBeside(inventory, holder.certificates[0]!);
  return 'copy' in key ? key.copy.file : 'file' in key ? key.file : undefined;
}
