import { statSync } from 'node:fs';
import { basename } from 'node:path';
import { COMPONENTS } from '../../kubernetes/components.ts';
import { CONFIG_KINDS } from '../../kubernetes/config-fields.ts';
import { UNKNOWN } from '../../kubernetes/parse-flags.ts';
import { imageVersion } from '../../kubernetes/versions.ts';
import { isRecord } from '../../support/collections.ts';
import type { ClusterNode, InventoryFile, RunningComponent } from '../model.ts';
import type { Scanner } from '../scan/scan.ts';
import { assumeUsualFiles } from './assumed.ts';
import { applyConfigFiles, readConfigFiles } from './config-files.ts';
import {
  type ComponentLaunch,
  findLaunchedComponent,
  MAX_SCRIPT_BYTES,
  type OpenScript,
} from './launch.ts';
import { locateFlag, locateFrom, referenceOrigin } from './locate.ts';
import { emptySettings, readLaunchSettings } from './settings.ts';
import { type PodContainer, readContainers } from './static-pods.ts';
import { parseUnitPath, readService, UNIT_FOLDERS } from './systemd.ts';

/** Finds what runs on `node`, and with which settings. */
export async function findComponents(scanner: Scanner, node: ClusterNode): Promise<void> {
  const units = new Set<string>();
  // Reading a unit adds its files to the node.
  for (const file of node.files.slice()) {
    if (file.kind === 'manifest') await addStaticPods(scanner, node, file);
    const found = file.kind === 'unit' ? parseUnitPath(file.names[0]!) : undefined;
    if (!found || units.has(found.unit)) continue;
    units.add(found.unit);
    await addService(scanner, node, file, found.unit, found.folder);
  }
  for (const component of node.components) await readConfigFiles(scanner, component);
  for (const file of node.files) addComponentFromConfig(node, file);
  for (const name of COMPONENTS) assumeUsualFiles(scanner, node, name);
}

async function addStaticPods(
  scanner: Scanner,
  node: ClusterNode,
  source: InventoryFile,
): Promise<void> {
  for (const container of readContainers(source)) {
    const { image, mounts } = container;
    // Any path outside the volumes is in the image.
    const openScript = scriptOpener(scanner, source, node, (written) =>
      mounts.some(({ mountPath }) => written.startsWith(mountPath))
        ? locateFlag(scanner, { source, node, mounts }, written)
        : undefined,
    );
    const launch =
      (await findLaunchedComponent(container.launch, openScript)) ?? launchByEntrypoint(container);
    if (!launch) continue;
    const { name } = launch;
    // The tag of any other image, such as a distribution's own, is not the component's version.
    const isOwnImage = [name, 'hyperkube'].some((each) => basename(image).startsWith(each));
    const version = isOwnImage ? imageVersion(image) : undefined;
    const settings = readLaunchSettings(launch, version);
    node.components.push({
      ...settings,
      name,
      node,
      runBy: 'static-pod',
      source,
      version,
      mounts,
      uses: [],
    });
  }
}

/** Where the command names no component, the image's entry point or a script in it may start one. */
function launchByEntrypoint({ launch, name, image }: PodContainer): ComponentLaunch | undefined {
  const start = launch.words.findIndex((word) => word.startsWith('--'));
  const isDirect = start === 0 || launch.words.length === 0;
  const names = isDirect ? [name, basename(image).split(/[:@]/)[0]] : [name];
  const component = COMPONENTS.find((each) => names.includes(each));
  const flags = start < 0 ? [] : launch.words.slice(start);
  return component && { ...launch, name: component, words: isDirect ? flags : [UNKNOWN, ...flags] };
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
  const locate = (written: string): string | undefined =>
    locateFrom(scanner, written, folder, node);
  const service = await readService(unit, usual.includes(folder) ? usual : [folder], {
    open: (path) => scanner.addFile(path, referenceOrigin(source, node)),
    locate,
  });
  // The scripts of unrelated services are none of our business.
  const isRelated = /kube|etcd/.test(unit);
  const openScript = scriptOpener(scanner, source, node, isRelated ? locate : () => undefined);
  const launch = service && (await findLaunchedComponent(service, openScript));
  if (!launch) return;
  const settings = readLaunchSettings(launch, undefined);
  node.components.push({
    ...settings,
    name: launch.name,
    node,
    runBy: 'systemd',
    source,
    unit,
    uses: [],
  });
}

function scriptOpener(
  scanner: Scanner,
  source: InventoryFile,
  node: ClusterNode,
  locate: (written: string) => string | undefined,
): OpenScript {
  const isSmallFile = (path: string): boolean => {
    try {
      const status = statSync(scanner.resolver.realPath(path));
      return status.isFile() && status.size <= MAX_SCRIPT_BYTES;
    } catch {
      return false;
    }
  };
  return async (written) => {
    const path = locate(written);
    if (path === undefined || !isSmallFile(path)) return undefined;
    const file = await scanner.addFile(path, referenceOrigin(source, node));
    return file?.kind === 'unreadable' ? undefined : file;
  };
}

/** A configuration file proves that its component exists, even without a unit or a manifest. */
function addComponentFromConfig(node: ClusterNode, source: InventoryFile): void {
  const value = source.documents?.[0]?.value;
  if (!isRecord(value)) return;
  const name = CONFIG_KINDS.get(value.kind);
  if (!name || node.components.some((component) => component.name === name)) return;
  const component: RunningComponent = {
    ...emptySettings(),
    name,
    node,
    runBy: 'config-file',
    source,
    uses: [],
  };
  applyConfigFiles(component, [{ file: source, value }]);
  node.components.push(component);
}
