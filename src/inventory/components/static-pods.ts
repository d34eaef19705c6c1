import { basename } from 'node:path';
import { UNKNOWN } from '../../kubernetes/parse-flags.ts';
import { isRecord } from '../../support/collections.ts';
import { valueAt } from '../../yaml/source.ts';
import type { InventoryFile, RunningComponent } from '../model.ts';
import { Environment } from './environment.ts';
import type { Launch } from './launch.ts';

export interface PodContainer {
  launch: Launch;
  image: string;
  name: unknown;
  /** The longest path comes first. */
  mounts: NonNullable<RunningComponent['mounts']>;
}

const recordsInList = (list: unknown): Record<string, unknown>[] =>
  Array.isArray(list) ? list.filter(isRecord) : [];
const stringsInList = (list: unknown): string[] =>
  Array.isArray(list) ? list.filter((item) => typeof item === 'string') : [];

/** The containers that a kubelet would start for a manifest. */
export function readContainers(file: InventoryFile): PodContainer[] {
  // The kubelet passes over hidden files.
  if (basename(file.path).startsWith('.')) return [];
  return (file.documents ?? []).flatMap(({ value }) => {
    if (valueAt(value, ['kind']) !== 'Pod') return [];
    const hostPaths = new Map(
      recordsInList(valueAt(value, ['spec', 'volumes'])).map((volume) => [
        volume.name,
        valueAt(volume, ['hostPath', 'path']),
      ]),
    );
    return recordsInList(valueAt(value, ['spec', 'containers'])).map((container) => {
      const mounts = recordsInList(container.volumeMounts).flatMap(({ name, mountPath }) => {
        const hostPath = hostPaths.get(name);
        return typeof hostPath === 'string' && typeof mountPath === 'string'
          ? [{ mountPath, hostPath }]
          : [];
      });
      mounts.sort((a, b) => b.mountPath.length - a.mountPath.length);
      const [image = ''] = stringsInList([container.image]);
      return { launch: readLaunch(container, file), name: container.name, image, mounts };
    });
  });
}

function readLaunch(container: Record<string, unknown>, file: InventoryFile): Launch {
  const environment = new Environment();
  // The kubelet leaves a reference to an unset variable as it is.
  const expand = (text: string): string =>
    text.replace(/\$\$|\$\((\w+)\)/g, (reference, name: string | undefined) =>
      name === undefined ? '$' : (environment.expand(name) ?? reference),
    );
  if (recordsInList(container.envFrom).length > 0) environment.unread = 'its envFrom';
  for (const { name, value, valueFrom } of recordsInList(container.env)) {
    const text = valueFrom ? UNKNOWN : expand(typeof value === 'string' ? value : '');
    if (typeof name === 'string') environment.set(name, text, file);
  }
  const words = [...stringsInList(container.command), ...stringsInList(container.args)];
  const [workingDirectory] = stringsInList([container.workingDir]);
  return { words: words.map(expand), file, environment, workingDirectory };
}
