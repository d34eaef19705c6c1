import { readdirSync } from 'node:fs';
import { dirname, join } from 'node:path';
import type { ComponentName } from '../../kubernetes/components.ts';
import {
  CONFIG_FIELDS,
  CONFIG_HEADERS,
  CONFIG_KINDS,
  configFlag,
  KUBELET_DEFAULTS,
} from '../../kubernetes/config-fields.ts';
import { flagValue } from '../../kubernetes/flags.ts';
import { SWITCHES } from '../../kubernetes/parse-flags.ts';
import { isRecord } from '../../support/collections.ts';
import { errno, PkiError } from '../../support/errors.ts';
import { decodeYaml } from '../../yaml/encoding.ts';
import type { Dialect } from '../../yaml/source.ts';
import type { InventoryFile, RunningComponent } from '../model.ts';
import type { Scanner } from '../scan/scan.ts';
import { locateFlag, referenceOrigin } from './locate.ts';
import { fromWorkingDirectory } from './settings.ts';

export interface ConfigFile {
  file: InventoryFile;
  value: Record<string, unknown>;
  isDropIn?: boolean;
}

/**
 * Adds what a component's configuration files set. A kubelet's flags override its drop-ins, and
 * those its file. For the others, the file overrides the flags.
 */
export async function readConfigFiles(
  scanner: Scanner,
  component: RunningComponent,
): Promise<void> {
  const { name, flags, unknownFlags, unread } = component;
  if (!CONFIG_FIELDS[name]) return;
  const flag = configFlag(name);
  const written = flagValue(flags, flag);
  const configs: ConfigFile[] = [];
  if (written || unknownFlags.has(flag)) {
    const overridden = name === 'etcd' ? [...flags.keys(), ...unknownFlags] : ['kubeconfig'];
    for (const other of name === 'kubelet' ? [] : overridden.filter((each) => each !== flag))
      for (const held of [flags, unknownFlags, component.places]) held.delete(other);
    const path = written && locateFlag(scanner, component, written);
    const config = path && (await readConfigFile(scanner, component, path, 'kubernetes'));
    if (config && CONFIG_HEADERS[name] && !hasKind(config, name))
      component.refused.push(lacksKind(config, name));
    if (config) configs.push(config);
    else unread.push(written ?? `the file of --${flag}`);
    if (path) refuseIfAbsent(scanner, component, flag, path);
  }
  if (name === 'kubelet') configs.push(...(await readDropIns(scanner, component)));
  applyConfigFiles(component, configs);
}

/** `path` is where the value of `flag` leads on this machine. */
function refuseIfAbsent(
  { resolver }: Scanner,
  { flags, places, refused, source }: RunningComponent,
  flag: string,
  path: string,
): void {
  try {
    resolver.realPath(path);
    return;
  } catch (cause) {
    // A path that cannot be looked at, for want of permission, may well exist.
    if (errno(cause) !== 'ENOENT') return;
  }
  refused.push({
    file: places.get(flag)?.file ?? source!,
    cause: `${flagValue(flags, flag)} does not exist, but is named by --${flag}`,
    remedy: 'correct that path, unless you can restore what it names',
  });
}

const hasKind = ({ value }: ConfigFile, name: ComponentName): boolean =>
  CONFIG_KINDS.get(value.kind) === name && Boolean(value.apiVersion);

function lacksKind(
  { file, isDropIn }: ConfigFile,
  name: ComponentName,
): RunningComponent['refused'][number] {
  return {
    file,
    cause: `${isDropIn ? 'a drop-in' : 'its configuration file'} lacks its kind`,
    remedy: `add ${CONFIG_HEADERS[name]}`,
  };
}

/** Each file overrides those before it. */
export function applyConfigFiles(component: RunningComponent, configs: ConfigFile[]): void {
  const { name, flags, places, unknownFlags } = component;
  component.config = configs[0] && { file: configs[0].file, value: configs[0].value };
  for (const [flag, field] of Object.entries(CONFIG_FIELDS[name] ?? {})) {
    const config = configs.findLast(({ value }) => fieldValue(value, field) !== undefined);
    if (!config || flags.has(flag) || unknownFlags.has(flag)) continue;
    const { file, value, isDropIn } = config;
    const setting = fieldValue(value, field);
    places.set(flag, { file, field });
    if (setting === null || setting === '') {
      // A drop-in that clears a field brings back the default of a file, not that of the flags.
      const cleared = name === 'kubelet' ? KUBELET_DEFAULTS[flag]?.file : undefined;
      if (cleared) flags.set(flag, [cleared]);
    } else if (
      typeof setting === 'object' ||
      SWITCHES.has(flag) !== (typeof setting === 'boolean')
    ) {
      const remedy = SWITCHES.has(flag) ? 'write true or false, without quotes' : 'correct it';
      component.refused.push({ file, cause: `${field} has a value of the wrong type`, remedy });
      unknownFlags.add(flag);
    } else if (!flag.endsWith('-file') || String(setting).startsWith('/')) {
      flags.set(flag, [String(setting)]);
    } else if (name === 'kubelet' && !isDropIn) {
      flags.set(flag, [join(dirname(file.names[0]!), String(setting))]);
    } else flags.set(flag, [fromWorkingDirectory(component, String(setting))]);
  }
}

/** `null` if the field, or a mapping around it, is set to null. */
function fieldValue(config: unknown, field: string): unknown {
  return field
    .split('.')
    .reduce(
      (outer, key) => (isRecord(outer) ? outer[key] : outer === null ? null : undefined),
      config,
    );
}

/** etcd, unlike Kubernetes, takes a field's name in any case. Its fields lie at most two deep. */
function withLowerCaseKeys(
  mapping: Record<string, unknown>,
  depth: number = 2,
): Record<string, unknown> {
  return Object.fromEntries(
    Object.entries(mapping).map(([key, value]) => [
      key.toLowerCase(),
      depth > 1 && isRecord(value) ? withLowerCaseKeys(value, depth - 1) : value,
    ]),
  );
}

async function readDropIns(scanner: Scanner, kubelet: RunningComponent): Promise<ConfigFile[]> {
  const written = flagValue(kubelet.flags, 'config-dir');
  if (!written && !kubelet.unknownFlags.has('config-dir')) return [];
  const folder = written && locateFlag(scanner, kubelet, written);
  const paths = folder ? listDropIns(scanner, folder) : undefined;
  if (!paths) kubelet.unread.push(written ?? 'the folder of --config-dir');
  if (folder) refuseIfAbsent(scanner, kubelet, 'config-dir', folder);
  const dropIns: ConfigFile[] = [];
  for (const path of paths ?? []) {
    const config = await readConfigFile(scanner, kubelet, path, 'api-server');
    if (!config) kubelet.unread.push(scanner.displayPath(path));
    else if (hasKind(config, 'kubelet')) dropIns.push({ ...config, isDropIn: true });
    else kubelet.refused.push(lacksKind({ ...config, isDropIn: true }, 'kubelet'));
  }
  return dropIns;
}

/** The kubelet reads subfolders too, each in the place that its name gives it. */
function listDropIns(scanner: Scanner, folder: string): string[] | undefined {
  try {
    return readdirSync(scanner.resolver.realPath(folder), { withFileTypes: true })
      .sort((a, b) => (a.name < b.name ? -1 : 1))
      .flatMap((entry) => {
        const path = join(folder, entry.name);
        if (entry.isDirectory()) return listDropIns(scanner, path) ?? [];
        return path.endsWith('.conf') ? [path] : [];
      });
  } catch {
    return undefined;
  }
}

async function readConfigFile(
  scanner: Scanner,
  component: RunningComponent,
  path: string,
  dialect: Dialect,
): Promise<ConfigFile | undefined> {
  const file = await scanner.addFile(path, referenceOrigin(component.source, component.node));
  if (!file || file.errors.length > 0) return undefined;
  try {
    // etcd's file has no kind by which the scan would know it, and the scan allows repeated keys.
    const { parseDocuments } = await import('../../yaml/read.ts');
    const documents =
      (dialect === 'kubernetes' && file.documents) ||
      parseDocuments(decodeYaml(file.bytes, file.path), file.path, dialect);
    const value = documents[0]?.value ?? {};
    if (!isRecord(value)) return undefined;
    return { file, value: component.name === 'etcd' ? withLowerCaseKeys(value) : value };
  } catch (error) {
    if (!(error instanceof PkiError)) throw error;
    file.errors = [error];
    return undefined;
  }
}
