import { join } from 'node:path';
import { readDoctorContext } from '../../../src/doctor/context.ts';
import { examine } from '../../../src/doctor/examine.ts';
import { readInventory } from '../../../src/inventory/inventory.ts';
import { renderYaml } from '../../../src/yaml/write.ts';
import { tempDir } from '../../harness/pki.ts';

export const KUBELET = 'apiVersion: kubelet.config.k8s.io/v1beta1\nkind: KubeletConfiguration\n';

export const unit = (name, ...lines) => ({
  [`etc/systemd/system/${name}.service`]: `[Service]\n${lines.join('\n')}\n`,
});

export const pod = (name, container) => ({
  [`etc/kubernetes/manifests/${name}.yaml`]: renderYaml({
    apiVersion: 'v1',
    kind: 'Pod',
    spec: { containers: [{ name, image: `registry.k8s.io/${name}:v1.34.3`, ...container }] },
  }),
});

/** Reads a node made of `files`. The findings' paths are as the node knows them. */
export async function readNode(files) {
  const root = tempDir({ 'etc/kubernetes/.keep': '', ...files });
  const paths = [join(root, 'etc/kubernetes')];
  const inventory = await readInventory(paths, { rootfs: root });
  const context = await readDoctorContext(inventory, { now: new Date(), paths, rootfs: root });
  const findings = JSON.parse(JSON.stringify(await examine(context)).replaceAll(root, ''));
  const [component] = inventory.nodes.flatMap(({ components }) => components);
  return {
    root,
    component,
    flags: Object.fromEntries(component?.flags ?? []),
    found: (...rules) => findings.filter(({ rule }) => rules.includes(rule)),
  };
}
