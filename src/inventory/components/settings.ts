import { posix } from 'node:path';
import { configFlag, etcdVariable, KUBELET_DEFAULTS } from '../../kubernetes/config-fields.ts';
import { FILE_FLAGS } from '../../kubernetes/file-flags.ts';
import { flagValue } from '../../kubernetes/flags.ts';
import { parseFlags, type RefusedSetting, setFlag, UNKNOWN } from '../../kubernetes/parse-flags.ts';
import { isBefore, type Version } from '../../kubernetes/versions.ts';
import type { ComponentSettings, Inventory, RunningComponent, SettingPlace } from '../model.ts';
import type { ComponentLaunch } from './launch.ts';

export const emptySettings = (): ComponentSettings => ({
  flags: new Map(),
  places: new Map(),
  unknownFlags: new Set(),
  unread: [],
  refused: [],
});

/** Whether the files tell the flag's value, or that it is unset. */
export function isFlagKnown(component: RunningComponent, flag: string): boolean {
  if (component.runBy === 'assumed' || component.unknownFlags.has(flag)) return false;
  return component.flags.has(flag) || component.unread.length === 0;
}

/** Whether every API server that is known has its tokens signed by another program. */
export function hasExternalTokenSigner({ nodes }: Inventory): boolean {
  const servers = nodes
    .flatMap(({ components }) => components)
    .filter(({ name, runBy }) => name === 'kube-apiserver' && runBy !== 'assumed');
  const isExternal = ({ flags }: RunningComponent): boolean =>
    flagValue(flags, 'service-account-signing-endpoint') !== undefined;
  return servers.length > 0 && servers.every(isExternal);
}

/** The value that a kubelet runs with, which may be a default; `undefined` if it is not known. */
export function kubeletSetting(kubelet: RunningComponent, flag: string): string | undefined {
  if (!isFlagKnown(kubelet, flag)) return undefined;
  // A flag or a drop-in that was not read may override a file's value.
  if (kubelet.unread.length > 0 && kubelet.places.get(flag)?.field) return undefined;
  const hasFile = kubelet.runBy === 'config-file' || flagValue(kubelet.flags, 'config');
  return flagValue(kubelet.flags, flag) ?? KUBELET_DEFAULTS[flag]?.[hasFile ? 'file' : 'flags'];
}

/** What a component takes from its command line and its environment. */
export function readLaunchSettings(
  launch: ComponentLaunch,
  version: Version | undefined,
): ComponentSettings {
  const { flags, refused, hasUnknownWords } = parseFlags(launch.name, launch.words);
  const settings: ComponentSettings = {
    ...emptySettings(),
    flags,
    commandFile: launch.file,
    workingDirectory: launch.workingDirectory,
  };
  const places = placesInVariables(launch);
  for (const flag of flags.keys())
    settings.places.set(flag, places.get(flag) ?? { file: launch.file });
  for (const { flag, ...refusal } of refused)
    settings.refused.push({ ...refusal, file: settings.places.get(flag!)?.file ?? launch.file });
  for (const path of launch.environment.absentFiles) {
    const cause = `its unit's EnvironmentFile, ${path}, does not exist`;
    const remedy = 'correct that path, unless you can restore the file';
    settings.refused.push({ file: launch.file, cause, remedy });
  }
  if (hasUnknownWords) settings.unread.push(launch.environment.unread ?? 'a part of its command');
  if (launch.name === 'etcd') addEtcdVariables(settings, launch, version);

  for (const [flag, values] of flags) {
    if (!values.some((value) => value.includes(UNKNOWN))) continue;
    flags.delete(flag);
    settings.unknownFlags.add(flag);
  }
  const pathFlags = FILE_FLAGS[launch.name].map(({ flag }) => flag);
  for (const flag of [...pathFlags, configFlag(launch.name), 'config-dir', 'cert-dir']) {
    const paths = flag === 'tls-sni-cert-key' ? undefined : flags.get(flag);
    if (paths)
      flags.set(
        flag,
        paths.map((path) => fromWorkingDirectory(settings, path)),
      );
  }
  return settings;
}

export function fromWorkingDirectory(
  { workingDirectory }: ComponentSettings,
  path: string,
): string {
  return workingDirectory && path ? posix.resolve(workingDirectory, path) : path;
}

/** The flags that are written in a variable, or whose value is a variable's. */
function placesInVariables({ file, environment }: ComponentLaunch): Map<string, SettingPlace> {
  const places = new Map<string, SettingPlace>();
  if (environment.expanded.size === 0) return places;
  const flagWithVariable = /(?<![\w-])--?(\w[\w-]*)[= ][\\"']*\$+[{(]?(\w+)[})]?[\\"']*(?!\S)/g;
  for (const [, flag, variable] of file.bytes.toString().matchAll(flagWithVariable)) {
    const { value, file: setIn } = environment.variables.get(variable!) ?? {};
    // After a switch, the variable may hold more flags, or nothing.
    if (setIn && /^[^-]/.test(value!))
      places.set(flag!.replaceAll('_', '-'), { file: setIn, variable });
  }
  for (const { value, file: setIn } of environment.expanded) {
    for (const [, flag] of value.matchAll(/(?<!\S)--?(\w[\w-]*)/g))
      places.set(flag!.replaceAll('_', '-'), { file: setIn });
  }
  return places;
}

/** etcd takes a variable for each flag, unless it has a configuration file. */
function addEtcdVariables(
  settings: ComponentSettings,
  { environment }: ComponentLaunch,
  version: Version | undefined,
): void {
  if (flagValue(settings.flags, 'config-file')) return;
  if (environment.unread && !settings.unread.includes(environment.unread))
    settings.unread.push(environment.unread);
  const hasConfigFile = environment.variables.get('ETCD_CONFIG_FILE')?.value;
  for (const [variable, { value, file, isExported }] of environment.variables) {
    const flag = variable.slice('ETCD_'.length).toLowerCase().replaceAll('_', '-');
    if (!isExported || variable !== etcdVariable(flag)) continue;
    if (hasConfigFile && flag !== 'config-file') continue;
    const refused: RefusedSetting[] = [];
    if (settings.flags.has(flag)) {
      const cause = `since 3.4 it refuses to have both ${variable} and --${flag}`;
      if (!isBefore(version, '3.4')) refused.push({ cause, remedy: `remove ${variable}` });
    } else if (value !== '') {
      setFlag({ flags: settings.flags, refused }, 'etcd', flag, value);
      settings.places.set(flag, { file, variable });
    }
    for (const { cause, remedy } of refused) settings.refused.push({ cause, remedy, file });
  }
}
