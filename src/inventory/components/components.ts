import { existsSync } from 'node:fs';
import { basename, dirname, join, posix } from 'node:path';
import { getOrAdd, isRecord } from '../../support/collections.ts';
import type { Origin } from '../scan/collector.ts';
import type { ClusterNode, InventoryFile, RunningComponent } from '../model.ts';
import { flagValue } from '../../kubernetes/flags.ts';
import { isWithin } from '../scan/path-resolver.ts';
import type { Scanner } from '../scan/scan.ts';
import { type ComponentName, COMPONENTS } from '../../kubernetes/components.ts';
import { FILE_FLAGS } from '../../kubernetes/file-flags.ts';
import { assumeUsualFiles } from './assumed.ts';
import { readService, splitWords, UNIT_FOLDERS, parseUnitPath } from './systemd.ts';

type Flags = RunningComponent['flags'];

const CONFIG_KINDS: Record<string, ComponentName> = {
  KubeletConfiguration: 'kubelet',
  KubeProxyConfiguration: 'kube-proxy',
  KubeSchedulerConfiguration: 'kube-scheduler',
};

/** The flag that each field of a configuration file stands for. */
const CONFIG_FLAGS: Record<string, string> = {
  'clientConnection.kubeconfig': 'kubeconfig',
  tlsCertFile: 'tls-cert-file',
  tlsPrivateKeyFile: 'tls-private-key-file',
  rotateCertificates: 'rotate-certificates',
  serverTLSBootstrap: 'rotate-server-certificates',
  readOnlyPort: 'read-only-port',
  port: 'port',
  address: 'address',
  'authentication.x509.clientCAFile': 'client-ca-file',
  'authentication.anonymous.enabled': 'anonymous-auth',
  'authentication.webhook.enabled': 'authentication-token-webhook',
  'authorization.mode': 'authorization-mode',
  'client-transport-security.cert-file': 'cert-file',
  'client-transport-security.key-file': 'key-file',
  'client-transport-security.trusted-ca-file': 'trusted-ca-file',
  'client-transport-security.client-cert-auth': 'client-cert-auth',
  'peer-transport-security.cert-file': 'peer-cert-file',
  'peer-transport-security.key-file': 'peer-key-file',
  'peer-transport-security.trusted-ca-file': 'peer-trusted-ca-file',
  'peer-transport-security.client-cert-auth': 'peer-client-cert-auth',
  'listen-client-urls': 'listen-client-urls',
  'advertise-client-urls': 'advertise-client-urls',
  'initial-advertise-peer-urls': 'initial-advertise-peer-urls',
};

/** Finds what runs on `node`, and with which flags. */
export async function findComponents(scanner: Scanner, node: ClusterNode): Promise<void> {
  const units = new Set<string>();
  // Reading a unit adds its files to the node.
  for (const file of node.files.slice()) {
    if (file.kind === 'manifest') addStaticPods(node, file);
    const found = file.kind === 'unit' ? parseUnitPath(file.names[0]!) : undefined;
    if (!found || units.has(found.unit)) continue;
    units.add(found.unit);
    await addService(scanner, node, file, found.unit, found.folder);
  }
  for (const component of node.components) await applyConfigFlag(scanner, component);
  for (const file of node.files) addComponentFromConfig(node, file);
  for (const name of COMPONENTS) assumeUsualFiles(scanner, node, name);
}

/** The origin of a file that `source` refers to. It is in scope only if `source` is. */
export function referenceOrigin(
  source: InventoryFile | undefined,
  node: ClusterNode | undefined,
): Origin {
  return {
    foundBy: source?.foundBy === 'nearby' ? 'nearby' : 'referenced',
    node: () => node,
    expected: true,
  };
}

/** What a path among a component's flags is on this machine. */
export function locateFlag(
  scanner: Scanner,
  component: RunningComponent,
  written: string,
): string | undefined {
  const mount = component.mounts?.find(({ mountPath }) => isWithin(written, mountPath));
  const onHost = mount ? join(mount.hostPath, written.slice(mount.mountPath.length)) : written;
  return locateFrom(scanner, onHost, dirname(component.source!.names[0]!), component.node);
}

/**
 * Finds a file that a unit or a manifest names. Setup guides generate these in a working folder,
 * with the paths of the node that they will be copied to. The files are then in that same folder.
 */
function locateFrom(
  { resolver, byName }: Scanner,
  written: string,
  folder: string,
  node: ClusterNode,
): string | undefined {
  const path = resolver.locate(written, folder);
  if (path === undefined || !resolver.isOnOtherMachine(path, folder) || byName.has(path))
    return path;
  // kubeadm gives etcd's CA the same name as the cluster's.
  const name = /\/pki\/(etcd\/[^/]+)$/.exec(path)?.[1] ?? basename(path);
  return [folder, node.dir].map((dir) => join(dir, name)).find((beside) => existsSync(beside));
}

const recordsInList = (list: unknown): Record<string, unknown>[] =>
  Array.isArray(list) ? list.filter(isRecord) : [];
const stringsInList = (list: unknown): string[] =>
  Array.isArray(list) ? list.filter((item) => typeof item === 'string') : [];
const valueAt = (value: unknown, path: string): unknown =>
  path.split('.').reduce((inner, key) => (isRecord(inner) ? inner[key] : undefined), value);

function addStaticPods(node: ClusterNode, source: InventoryFile): void {
  // The kubelet passes over hidden files.
  if (basename(source.path).startsWith('.')) return;
  for (const { value } of source.documents ?? []) {
    if (valueAt(value, 'kind') !== 'Pod') continue;
    const hostPaths = new Map(
      recordsInList(valueAt(value, 'spec.volumes')).map((volume) => [
        volume.name,
        valueAt(volume, 'hostPath.path'),
      ]),
    );
    for (const container of recordsInList(valueAt(value, 'spec.containers'))) {
      const given = [...stringsInList(container.command), ...stringsInList(container.args)];
      const words = /(^|\/)(ba)?sh$/.test(given[0] ?? '') ? given.flatMap(splitWords) : given;
      const environment = recordsInList(container.env).flatMap(
        ({ name, value: text }): [string, string][] =>
          typeof name === 'string' && typeof text === 'string' ? [[name, text]] : [],
      );
      const program =
        parseComponentCommand(words, environment) ??
        parseComponentCommand([...stringsInList([container.name]), ...words], environment);
      const mounts = recordsInList(container.volumeMounts).flatMap(({ name, mountPath }) => {
        const hostPath = hostPaths.get(name);
        return typeof hostPath === 'string' && typeof mountPath === 'string'
          ? [{ mountPath, hostPath }]
          : [];
      });
      mounts.sort((a, b) => b.mountPath.length - a.mountPath.length);
      if (program)
        node.components.push({ ...program, node, runBy: 'static-pod', source, mounts, uses: [] });
    }
  }
}

async function addService(
  scanner: Scanner,
  node: ClusterNode,
  source: InventoryFile,
  unit: string,
  folder: string,
): Promise<void> {
  const { root } = scanner.resolver.findMachine(folder);
  const usual = root === undefined ? [] : UNIT_FOLDERS.map((path) => root + path);
  const service = await readService(unit, usual.includes(folder) ? usual : [folder], {
    open: (path) => scanner.addFile(path, referenceOrigin(source, node)),
    locate: (written) => locateFrom(scanner, written, folder, node),
  });
  const program = parseComponentCommand(service.words, service.environment);
  if (!program) return;
  for (const { flag } of service.workingDirectory ? FILE_FLAGS[program.name] : []) {
    const paths = program.flags
      .get(flag)
      ?.map((path) => path && posix.resolve(service.workingDirectory!, path));
    if (paths) program.flags.set(flag, paths);
  }
  node.components.push({ ...program, node, runBy: 'systemd', source, unit, uses: [] });
}

/** The component that a command line runs, perhaps through a wrapper, and its flags. */
function parseComponentCommand(
  words: string[],
  environment: Iterable<[string, string]>,
): { name: ComponentName; flags: Flags } | undefined {
  const componentName = (word: string): ComponentName | undefined =>
    word.startsWith('-') ? undefined : COMPONENTS.find((name) => name === basename(word));
  const start = words.slice(0, 8).findIndex(componentName);
  if (start < 0) return undefined;
  const name = componentName(words[start]!)!;
  const flags: Flags = new Map();
  for (let i = start + 1; i < words.length; i++) {
    const [, flag, value] = /^--?([a-z][\w-]*)(?:=(.*))?$/s.exec(words[i]!) ?? [];
    if (!flag) continue;
    const next = words[i + 1]?.startsWith('-') === false ? words[i + 1] : undefined;
    getOrAdd(flags, flag.replaceAll('_', '-'), () => []).push(value ?? next ?? 'true');
  }
  for (const [variable, value] of name === 'etcd' ? environment : []) {
    const flag = /^ETCD_(\w+)$/.exec(variable)?.[1]!.toLowerCase().replaceAll('_', '-');
    if (flag && !flags.has(flag)) flags.set(flag, [value]);
  }
  return { name, flags };
}

async function applyConfigFlag(scanner: Scanner, component: RunningComponent): Promise<void> {
  const written = flagValue(component.flags, component.name === 'etcd' ? 'config-file' : 'config');
  const path = written && locateFlag(scanner, component, written);
  const file =
    path && (await scanner.addFile(path, referenceOrigin(component.source, component.node)));
  if (!file) return;
  // etcd's file has no kind by which the scan would know it.
  const { documents } = file.documents
    ? file
    : (await import('../scan/documents.ts')).readDocuments(file.bytes, file.path, true);
  const value = documents?.[0]?.value;
  if (isRecord(value)) applyConfig(component, file, value);
}

function applyConfig(
  component: RunningComponent,
  file: InventoryFile,
  value: Record<string, unknown>,
): void {
  component.config = { file, value };
  for (const [field, flag] of Object.entries(CONFIG_FLAGS)) {
    const setting = valueAt(value, field);
    if (
      setting === undefined ||
      setting === '' ||
      typeof setting === 'object' ||
      component.flags.has(flag)
    )
      continue;
    // The kubelet counts relative paths from its configuration file.
    const isRelative = flag.endsWith('-file') && !String(setting).startsWith('/');
    component.flags.set(flag, [
      isRelative ? join(dirname(file.names[0]!), String(setting)) : String(setting),
    ]);
  }
}

/** A configuration file proves that its component exists, even without a unit or a manifest. */
function addComponentFromConfig(node: ClusterNode, source: InventoryFile): void {
  const value = source.documents?.[0]?.value;
  if (
    !isRecord(value) ||
    typeof value.kind !== 'string' ||
    !Object.hasOwn(CONFIG_KINDS, value.kind)
  )
    return;
  const name = CONFIG_KINDS[value.kind]!;
  if (node.components.some((component) => component.name === name)) return;
  const component: RunningComponent = {
    name,
    node,
    runBy: 'config-file',
    source,
    flags: new Map(),
    uses: [],
  };
  applyConfig(component, source, value);
  node.components.push(component);
}
