import { basename, dirname, join, relative } from 'node:path';
import { findIssuer } from '../inventory/chains.ts';
import {
  type CertificateCopy,
  type FoundCertificate,
  type PemContainer,
  type InventoryFile,
  mainCopy,
  type Use,
} from '../inventory/model.ts';
import { keyBeside } from '../inventory/pairing.ts';
import { isWithin } from '../inventory/scan/path-resolver.ts';
import { KUBERNETES_DIR } from '../kubernetes/paths.ts';
import { nextStageCommand, type RotationKind } from '../lifecycle/rotate/state.ts';
import { unique } from '../support/collections.ts';
import { pathArgument, pkiArgv, pkiCommand, shellLine } from '../support/command-line.ts';
import { allowsUsage } from '../x509/certificate.ts';
import type { TlsUsage } from '../x509/chain-defects.ts';
import { kubernetesGroups, kubernetesUser } from '../x509/name.ts';
import { parseSan } from '../x509/san.ts';
import type { FixCommand, Fix } from './rule.ts';
import { setFlags } from './setting-fixes.ts';
import { caKeys, type ClusterFolder, findClusterFolder, type DoctorContext } from './context.ts';
import { leftoverFix } from './leftovers.ts';

/** A file's path as an operand, which no command takes for a flag. */
export const operand = ({ path }: { path: string }): string => pathArgument(path);

/** Starts the rotation of the CAs or of the service-account key, or goes on with it. */
export function rotateFix(
  context: DoctorContext,
  kind: RotationKind,
  ...flags: string[]
): FixCommand {
  const rotation = context.rotations.find((each) => each.kind === kind);
  return rotation
    ? { run: pkiCommand(context, nextStageCommand(rotation)) }
    : {
        run: pkiCommand(context, `rotate ${kind} start`, ...flags),
        next: 'follow the roll-out that it prints',
      };
}

export const applyFix = (folder: ClusterFolder): FixCommand => ({
  run: pkiCommand({ dir: folder.path }, 'apply'),
});

/** `pki apply`, if the file is a cluster folder's and that would rewrite it. */
export function applyFixForFile(
  context: DoctorContext,
  file: InventoryFile,
): FixCommand | undefined {
  const folder = findClusterFolder(context, file);
  return folder?.changes.has(file.names[0]!) ? applyFix(folder) : undefined;
}

/** The command `run`, followed by advice to restart the components that read the file. */
export function commandWithRestart(file: InventoryFile, run: string): FixCommand {
  const uses = [file, ...file.containers].flatMap((source) => source.uses);
  return { run, restart: unique(uses.flatMap(({ component }) => component ?? [])) };
}

/** Makes the flag of `use` name another file. */
export function changeFlagPathFix({ component, flag, written }: Use, file: InventoryFile): string {
  const [path, { dir }] = [file.names[0]!, component!.node];
  const isMoved = isWithin(path, dir) && isWithin(written!, KUBERNETES_DIR);
  const onNode = isMoved ? join(KUBERNETES_DIR, relative(dir, path)) : path;
  return setFlags(component!, { [flag]: onNode });
}

/**
 * The file in which this certificate comes first and is not embedded, if its main copy is in one.
 */
export function findCertificateFile(found: FoundCertificate): InventoryFile | undefined {
  const copy = mainCopy(found);
  return !copy.container.embedded && copy === copy.container.certificates[0]
    ? copy.file
    : undefined;
}

export const kubectlConfig = (file: InventoryFile, ...words: string[]): string[] => [
  'kubectl',
  'config',
  ...words,
  `--kubeconfig=${file.path}`,
];

export function trustInKubeconfig(
  file: InventoryFile,
  name: string,
  ca: InventoryFile,
): FixCommand {
  const flags = [`--certificate-authority=${ca.path}`, '--embed-certs'];
  return commandWithRestart(file, shellLine(kubectlConfig(file, 'set-cluster', name, ...flags)));
}

/** What to change when a certificate is reissued. Everything else that Kubernetes reads is kept. */
export interface CertificateChanges {
  user?: string;
  groups?: string[];
  addSans?: string[];
  addUsages?: TlsUsage[];
  issuer?: FoundCertificate;
}

/** The fix that reissues a leaf and writes it over the old one. */
export function reissueFix(
  context: DoctorContext,
  copy: CertificateCopy,
  changes: CertificateChanges = {},
): Fix {
  const { inventory } = context;
  const { certificate, container, file } = copy;
  const folder = findClusterFolder(context, file);
  const folderFix = applyFixForFile(context, file) ?? leftoverFix(context, copy);
  if (folderFix) return folderFix;
  if (folder && file.node)
    return `correct cluster.yaml or profiles/, then run: ${applyFix(folder).run}`;

  const issuer = changes.issuer ?? findIssuer(inventory, certificate);
  const [caFile, caKey] = issuer ? [findCertificateFile(issuer), caKeys(context)(issuer)] : [];
  if (!caFile || !caKey || !('key' in caKey || caKey.state === 'encrypted'))
    return `have its CA issue it anew, or add that CA's key as a PATH to: ${pkiCommand(context, 'doctor')}`;
  const signer = ['--ca-cert', operand(caFile), '--ca-key', operand(caKey.copy.file)];
  // Without an explicit folder, the command would use the profiles of the default cluster.
  const dir = folder?.path ?? dirname(caFile.path);
  const issue = pkiArgv({ dir }, 'issue', ...identityFlags(copy, changes), ...signer);
  const commands = installCommands(context, copy, issue);
  return commands
    ? commandWithRestart(file, commands)
    : `put what this writes in ${container.embedded!.name}: ${shellLine([...issue, '--out', 'new'])}`;
}

function identityFlags({ certificate }: CertificateCopy, changes: CertificateChanges): string[] {
  const { subject } = certificate;
  const {
    user = kubernetesUser(subject),
    groups = kubernetesGroups(subject),
    addSans = [],
    addUsages = [],
  } = changes;
  const kept = certificate.sans.flatMap(({ type, value }) =>
    type === 'other' ? [] : (normalizeHost(value) ?? []),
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
export function normalizeHost(written: string): string | undefined {
  try {
    return parseSan(written.replace(/^([^:]+):\d+$/, '$1')).value;
  } catch {
    return undefined;
  }
}

/** The commands that issue a pair and put it in the old one's place. */
function installCommands(
  context: DoctorContext,
  copy: CertificateCopy,
  issue: string[],
): string | undefined {
  const { container, file } = copy;
  const path = operand(file);
  // Hidden, since the folder may be one that a kubelet or a glob reads.
  const out = join(dirname(path), `.${basename(path)}.new`);
  const [newCertificate, newKey] = [`${out}.crt`, `${out}.key`];
  const write = [...issue, '--out', out];
  const cleanUp = ['rm', newCertificate, newKey];
  const keyFile = findKeyFile(context, container);
  if (container.embedded || keyFile?.kubeconfig) {
    const entry = container.uses.find((use) => use.entry)?.entry;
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
export function findKeyFile(
  { inventory }: DoctorContext,
  container: PemContainer,
): InventoryFile | undefined {
  const key = keyBeside(inventory, container.certificates[0]!);
  return 'copy' in key ? key.copy.file : 'file' in key ? key.file : undefined;
}
