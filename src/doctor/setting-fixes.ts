import type { InventoryFile, RunningComponent, SettingPlace } from '../inventory/model.ts';
import { CONFIG_FIELDS } from '../kubernetes/config-fields.ts';
import { shellCommand } from '../rollout/shell.ts';
import { groupBy } from '../support/collections.ts';
import { restartCommand } from './restarts.ts';

// These give advice and no command, since a tool that leaves a temporary file in manifests/ starts
// a second pod.

/** Where a component takes a flag from, or would if it were set. */
function findPlace(component: RunningComponent, flag: string | undefined): SettingPlace {
  const { name, places, config, commandFile, source } = component;
  const field = CONFIG_FIELDS[name]?.[flag!];
  const unset = config && field ? { file: config.file, field } : { file: commandFile ?? source! };
  return places.get(flag!) ?? unset;
}

/** The file in which to change `flag`. With no flag, it is the one with the command line. */
export const settingFile = (component: RunningComponent, flag?: string): InventoryFile =>
  findPlace(component, flag).file;

/** Advice to make `edit` in the file that sets `flag`. */
export function editFlags(component: RunningComponent, edit: string, flag?: string): string {
  return editFiles(component, [[settingFile(component, flag), edit]]);
}

/** Advice to give flags these values, each in the place and the form that the component reads. */
export function setFlags(component: RunningComponent, values: Record<string, string>): string {
  const settings = Object.entries(values).map(([flag, value]) => {
    const { file, field, variable } = findPlace(component, flag);
    const text = field ? `${field} to ${value}` : `${variable ?? `--${flag}`}=${value}`;
    return { file, text, separator: field ? ' and ' : ' ' };
  });
  return editFiles(
    component,
    Array.from(
      groupBy(settings, ({ file }) => file),
      ([file, same]) => [file, `set ${same.map(({ text }) => text).join(same[0]!.separator)}`],
    ),
  );
}

export function editFiles(
  component: RunningComponent,
  edits: [file: InventoryFile, edit: string][],
): string {
  const { name, runBy, source } = component;
  // The kubelet restarts a static pod when its manifest changes.
  const isAutomatic = runBy === 'static-pod' && edits.every(([file]) => file === source);
  const steps = edits.map(([file, edit]) => `in ${file.path}, ${edit}`).join('; ');
  if (isAutomatic) return steps;
  // systemd restarts an edited unit with its old flags, until it has read the unit again.
  const reload = runBy === 'systemd' && shellCommand({ action: 'reload-units' });
  const command = [reload, restartCommand(component)].filter(Boolean).join(' && ');
  return `${steps}, then restart ${name}${command && `: ${command}`}`;
}

/** Advice to have a kubelet get its serving certificate from the cluster. */
export function requestServingCertificate(kubelet: RunningComponent | undefined): string {
  const edit = kubelet?.source
    ? setFlags(kubelet, { 'rotate-server-certificates': 'true' })
    : 'set serverTLSBootstrap to true';
  return `${edit}, and approve its request (kubectl get csr)`;
}
